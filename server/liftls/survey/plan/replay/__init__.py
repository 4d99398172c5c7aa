"""Recorded calls, replayed as tests to show that a refactoring keeps the behaviour."""
