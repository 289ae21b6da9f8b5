"""Starting a ledger and keeping it whole: keys, recovery, and revealing or withdrawing evidence."""
