"""Child processes: outside commands, and the workers that run our own code."""
