"""Soft actor-critic: its loop in `learner.py`, and its losses in `kernels.py`."""
