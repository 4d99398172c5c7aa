"""The outside command: its prompts, its rounds, and the check of its citations."""
