"""What evaluations store. Each is a row of `jobs`, and is queued and leased as a job is."""
