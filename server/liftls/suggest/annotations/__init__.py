"""Rank the annotations that a parameter or a result may have."""
