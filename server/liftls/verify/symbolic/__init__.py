"""The symbolic domain of the interpreter."""
