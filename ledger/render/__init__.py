"""The terminal, the report and exports. They format the query model, and derive nothing."""
