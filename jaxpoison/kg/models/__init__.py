"""Embedding models: scoring, training and ranking."""
