"""Processes, threads and random generators."""
