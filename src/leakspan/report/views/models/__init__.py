"""Views of private models, their accounting and the attacks on them."""
