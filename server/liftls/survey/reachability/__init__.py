"""What code from outside can reach, and so what is dead."""
