"""Types: their model, the members of classes, and the evaluator."""
