"""Reference actions, fitted classifiers and the file that holds them."""
