"""The search for two neighbouring inputs that break a claim."""
