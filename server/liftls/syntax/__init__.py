"""From bytes to parsed units: decoding, positions, splitting and the libcst parser."""
