"""The screen on which a release is tuned: one form for each kind."""
