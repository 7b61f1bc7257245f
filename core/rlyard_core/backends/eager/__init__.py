"""The algorithms' losses in plain torch, differentiated by autograd."""
