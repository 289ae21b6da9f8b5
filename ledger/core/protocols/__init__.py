"""What `verify` recomputes: the rules, the prompt, decoders, trials and gaps. `versions` has a row for each version."""
