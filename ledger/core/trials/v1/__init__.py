"""Version 1 of the trial rules. `verify` recomputes old trials with this code, so only its messages may change."""
