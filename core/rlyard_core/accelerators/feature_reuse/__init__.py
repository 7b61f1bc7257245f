"""A2C and A3C with a shared CNN, in one forward pass for each observation instead of three."""
