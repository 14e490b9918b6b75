"""Defences and detectors for graphs."""
