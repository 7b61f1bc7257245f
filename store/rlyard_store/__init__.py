"""Everything that outlives a process: the database, the stored files and the broker.

Functions that take a connection never commit. Their caller owns the transaction.
"""
