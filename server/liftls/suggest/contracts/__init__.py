"""Suggest contracts from those of similar functions."""
