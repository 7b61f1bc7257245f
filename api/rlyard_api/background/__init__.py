"""Work that the API does unasked. It is safe to run in every replica at once."""
