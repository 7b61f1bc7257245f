"""What the API takes and gives, other than specs."""
