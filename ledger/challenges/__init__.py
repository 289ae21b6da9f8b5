"""A second agent tries to refute a finding."""
