"""What a draft generates: its function's code, and Hypothesis tests."""
