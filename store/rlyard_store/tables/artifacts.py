"""Bundles of code, exported policies and videos."""
