"""Guards for a project's files, which may come from anyone: reads are bounded, and writes stay inside."""
