"""Named policies: names, their versions, and their aliases."""
