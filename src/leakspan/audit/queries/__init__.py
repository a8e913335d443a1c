"""The attack on a query's own code path."""
