"""Files that other tools and people read and write: IR JSON, exported sessions and Markdown."""
