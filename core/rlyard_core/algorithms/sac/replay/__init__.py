"""SAC's memory of the steps that it has taken."""
