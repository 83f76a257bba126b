"""Training, evaluation and calibration, all through the serving engine."""
