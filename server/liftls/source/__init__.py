"""Files and their text: encodings, lines, discovery, and safe reads and writes."""
