"""Algorithms that learn from a rollout of the current policy, and then drop it.

`learner.py` has the loop that they share, and each algorithm's file has its loss and its updates.
"""
