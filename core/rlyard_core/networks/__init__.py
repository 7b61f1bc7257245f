"""The torch modules of actors and critics."""
