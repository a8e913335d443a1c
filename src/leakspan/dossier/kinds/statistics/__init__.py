"""Differentially private answers to one SQL query."""
