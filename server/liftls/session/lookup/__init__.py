"""Find a session by its id or subject, and its function after a rename or a move."""
