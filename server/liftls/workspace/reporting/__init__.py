"""Holes, specs and verdicts in the JSON shapes of the public interface."""
