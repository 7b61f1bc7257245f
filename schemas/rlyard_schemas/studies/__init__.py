"""Studies: one job spec over many seeds, with or without a search of its settings."""
