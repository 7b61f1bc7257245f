"""Backing up a service's rows and files, restoring them, and checking the files."""
