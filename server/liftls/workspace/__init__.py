"""The workspace: files, their settings, their holes and the fills that check out."""
