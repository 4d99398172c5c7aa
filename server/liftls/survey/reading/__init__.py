"""Lift each file once, keep little of it, and follow names between the files afterwards."""
