"""The incremental database: memoised queries, their cycles, and their storage on disk."""
