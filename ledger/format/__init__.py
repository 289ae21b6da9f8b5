"""Floor 1: record models, strict JSON, signatures and codes. Pure."""
