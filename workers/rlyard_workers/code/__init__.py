"""Making a bundle ready to run: its files, and the packages that it requires."""
