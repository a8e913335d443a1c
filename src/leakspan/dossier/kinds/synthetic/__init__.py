"""A differentially private synthetic table."""
