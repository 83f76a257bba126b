"""`streamstyle count`: where its estimates come from, and where its counts go."""
