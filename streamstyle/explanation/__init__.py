"""Reports that show how an estimate came about, and what a model has learned."""
