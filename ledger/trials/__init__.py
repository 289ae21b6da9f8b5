"""Testing a finding by running it: trials, retests, replays, and approving a demonstrated repair."""
