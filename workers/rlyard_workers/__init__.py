"""The worker, which supervises, and the job process, which trains."""
