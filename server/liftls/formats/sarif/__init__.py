"""SARIF 2.1.0, read and written."""
