"""`ledger mcp`: the ledger as an interactive agent's tool. Like the command line, it uses only the public API."""
