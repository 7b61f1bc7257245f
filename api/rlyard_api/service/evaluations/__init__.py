"""Evaluations. `admission` completes a request, and `evidence` judges policies by the results."""
