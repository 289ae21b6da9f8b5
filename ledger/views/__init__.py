"""Floor 4: terminal views, the static report and exports."""
