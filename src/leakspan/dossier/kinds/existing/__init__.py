"""A model that was trained elsewhere: attacked and described, but neither charged nor proved."""
