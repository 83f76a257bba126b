"""Ways to compare observed pose transitions with a reference action."""
