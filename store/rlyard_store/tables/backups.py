"""What keeps files for backups."""
