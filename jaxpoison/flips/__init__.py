"""Attacks that flip what a graph already has: its edges, or its training labels."""
