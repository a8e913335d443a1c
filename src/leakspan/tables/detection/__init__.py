"""Reading a table for its owner, who may look at all of it. No private path imports this."""
