"""One module a screen, and the parts that they share."""
