"""Summarise each file for a survey, with its imports and names resolved by `semantic`."""
