"""HTTP exchanges that are kept as evidence. `client` makes them; `log` and `values` read them, and are pure."""
