"""From features to probabilities. Each module fits and scores one step, for training and serving alike."""
