"""A2C, A3C and SAC: what is collected, what is learned from it, and in which order."""
