"""`Graph`: building, checking, splitting and converting it."""
