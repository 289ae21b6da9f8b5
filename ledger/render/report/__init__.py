"""The static report. `pages.build` yields its files."""
