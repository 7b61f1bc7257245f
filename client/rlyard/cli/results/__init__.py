"""Commands that fetch what a job has produced."""
