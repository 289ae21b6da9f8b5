"""Studies: a number of runs that is fixed beforehand, and may be witnessed by a Sigsum log."""
