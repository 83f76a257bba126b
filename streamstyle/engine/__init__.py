"""Frames in, estimates out, with no sockets, clocks or threads."""
