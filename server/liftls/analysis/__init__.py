"""What follows from the facts of one or more definitions, as memoised queries."""
