"""Bundles: one finding in one archive, with all that is needed to check it. `docs/spec/bundle.md` is the reference."""
