"""Estimates of what added facts do, without retraining."""
