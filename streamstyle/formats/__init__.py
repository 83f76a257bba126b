"""Readers for the files that trackers and motion-capture tools write."""
