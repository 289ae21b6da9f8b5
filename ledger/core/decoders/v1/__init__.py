"""Version 1 of the decoders. `verify` reads old traces with this code, so only its messages may change."""
