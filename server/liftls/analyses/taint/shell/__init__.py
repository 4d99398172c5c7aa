"""What a shell, and the programs that it starts, make of the values in a command."""
