"""One aligned stretch of samples: its joint paths, its camera, and whether it is the action."""
