"""Views of synthetic tables."""
