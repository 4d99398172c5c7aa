"""Follow untrusted values through assignments, containers, strings, objects and calls, to their sinks."""
