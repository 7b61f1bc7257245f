"""Pure functions of arrays and tensors: returns, losses, distributions and statistics."""
