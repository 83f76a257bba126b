"""Held-out accuracy, measured through the serving engine."""
