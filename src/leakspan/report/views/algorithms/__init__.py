"""Views of synthesised, verified and probed functions."""
