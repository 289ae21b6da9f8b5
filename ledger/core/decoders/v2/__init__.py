"""Version 2 of the decoders. It builds on the parts of version 1 that were right."""
