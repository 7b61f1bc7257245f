"""Quicker stand-ins for parts of the definition. `backend: eager` trains with none of them."""
