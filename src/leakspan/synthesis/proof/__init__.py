"""What a proof is, and the checker that accepts one. It trusts no search."""
