"""The analyses behind the rules."""
