"""The holes of a plan. Each kind has its question, suggestions and validator in one module."""
