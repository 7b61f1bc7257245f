"""The torch modules of actors and critics, and the optimisers that train them."""
