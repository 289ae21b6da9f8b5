"""Git, the journal, the reader of records, keys, secrets and the index."""
