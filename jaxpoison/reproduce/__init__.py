"""The two papers' tables and figures, measured cell by cell."""
