"""Floor 2: the prompt and the rules that an answer is held to. Pure."""
