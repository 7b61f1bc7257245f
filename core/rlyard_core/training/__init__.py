"""The training loop, and getting a job ready for it. It knows a `Learner`, and no algorithm."""
