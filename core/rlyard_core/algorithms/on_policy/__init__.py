"""Algorithms that learn from a rollout of the current policy, and then drop it.

`learner.py` collects the rollout and estimates its advantages. Each algorithm's file has the rest.
"""
