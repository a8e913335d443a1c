"""What each result shows: a section of text and its JSON keys. One folder a kind of release."""
