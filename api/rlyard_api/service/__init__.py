"""The use cases, free of any protocol. Each owns its transaction."""
