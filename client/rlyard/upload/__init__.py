"""Sending a user's folder of code to a service."""
