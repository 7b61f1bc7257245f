"""The only place where users' code runs, and where torch is loaded.

It holds no credentials and writes to no store: it tells its supervisor, which does.
"""
