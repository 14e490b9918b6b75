"""Graphs, the GCN, and what all node injection attacks share."""
