"""The job spec: its settings, how it is read and checked, and the presets that complete it."""
