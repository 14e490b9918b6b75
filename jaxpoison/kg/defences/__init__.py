"""Defences and detectors for facts."""
