"""What every view shows of runs, findings and cases, before it is formatted."""
