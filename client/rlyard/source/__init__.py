"""Sending the classes and functions of a notebook or script as source, and never as a pickle."""
