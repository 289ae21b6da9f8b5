"""Version 2 of the trial rules. `verify` derives all of it again, so a change needs a new version."""
