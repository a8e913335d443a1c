"""The search for a proof. It only proposes."""
