"""Self-contained HTML reports: one file, no scripts, nothing fetched."""
