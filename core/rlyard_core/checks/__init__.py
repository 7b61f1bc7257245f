"""Trying an environment before any time is spent training on it."""
