"""The terminal, the report and exports. They format what `views` gives, and derive nothing."""
