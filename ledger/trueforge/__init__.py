"""One turn in one TrueForge session. `client` holds the conversation; `session` and `transcript` are pure."""
