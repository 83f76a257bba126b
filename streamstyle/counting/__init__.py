"""Visitors and the share of each class among them, by source and period."""
