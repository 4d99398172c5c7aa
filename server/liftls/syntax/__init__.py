"""Text to units, and units to nodes and facts."""
