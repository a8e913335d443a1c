"""From a function's text to the small program that proofs are about."""
