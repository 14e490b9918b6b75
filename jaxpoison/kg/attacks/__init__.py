"""What attacks on facts share, and those that do not learn."""
