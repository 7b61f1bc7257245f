"""`rlyard.v1`: its .proto, and the Python stubs that `make stubs` makes from it."""
