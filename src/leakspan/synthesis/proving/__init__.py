"""The search for a proof. It is not trusted: the checker decides whether what it finds is one."""
