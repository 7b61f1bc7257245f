"""Quicker stand-ins for parts of the definition. Everything trains without them."""
