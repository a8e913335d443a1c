"""Views of private statistics."""
