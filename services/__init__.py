"""The programs: the command line and what its commands run."""
