"""Finds the counts, sums and choices in a function of records, and rewrites them for the gate. Untrusted."""
