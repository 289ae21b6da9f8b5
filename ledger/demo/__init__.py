"""`ledger demo`: a tour of a real ledger, with a small corpus and an agent that is no model."""
