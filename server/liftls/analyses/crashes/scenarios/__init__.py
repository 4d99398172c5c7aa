"""The walk that follows each origin's bad value through a function."""
