"""Plain data: holes, changes, settings, the IR and sessions."""
