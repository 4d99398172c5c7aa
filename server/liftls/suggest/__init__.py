"""Suggestions for fills. No finding rests on them."""
