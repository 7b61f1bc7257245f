"""Evaluations: several policies, played on several scenarios with the same seeds."""
