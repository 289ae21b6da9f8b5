"""HTTP clients: for agents' servers, transparency logs and timestamp authorities."""
