"""Talking to a service, through its faults."""
