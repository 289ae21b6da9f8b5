"""The one model of runs and findings that every view reads."""
