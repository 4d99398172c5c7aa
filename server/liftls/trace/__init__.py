"""Evidence from running tests: the tracer, the miner of invariants, and their store."""
