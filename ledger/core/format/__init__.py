"""Record models, strict JSON, signatures, sealing and the layout."""
