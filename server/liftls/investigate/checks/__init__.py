"""The checks that can refute or confirm a hypothesis."""
