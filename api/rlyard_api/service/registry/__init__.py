"""Named policies: publishing versions, moving aliases, and serving by name."""
