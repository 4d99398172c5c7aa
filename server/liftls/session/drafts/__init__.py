"""A function's drafts: how one starts, takes fills, and follows the source."""
