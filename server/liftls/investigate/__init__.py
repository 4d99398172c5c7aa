"""Investigations: hypotheses about a hole, or rounds with an outside command, kept as Markdown."""
