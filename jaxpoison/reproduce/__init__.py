"""The papers' tables and figures, measured afresh and set beside the published numbers."""
