"""The commands below `ledger study`."""
