"""The vocabulary that every part of rlyard shares: job specs, states, metrics, errors, limits."""
