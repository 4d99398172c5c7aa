"""A project's settings, baseline and imported reports."""
