"""Plain Python functions, made private with a proof and run on a grouped count or sum, or on records."""
