"""Anonymised tables. They have no ε, and cost no budget."""
