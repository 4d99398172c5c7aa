"""Control flow within a function, and fixpoints over the call graph."""
