"""How useful a release is, measured against the table that it came from."""
