"""Estimates and status in a terminal."""
