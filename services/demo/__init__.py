"""Simulated walkers through real processes, shown in a terminal or a browser."""
