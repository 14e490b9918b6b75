"""What injection attacks share, and those that do not learn."""
