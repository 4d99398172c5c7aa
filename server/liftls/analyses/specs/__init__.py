"""What a function states: its documentation, conditions and contracts."""
