"""Differentially private models, with their audits and inference attacks."""
