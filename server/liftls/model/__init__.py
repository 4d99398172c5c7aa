"""Plain data shared by every layer. Nothing here parses or analyses code."""
