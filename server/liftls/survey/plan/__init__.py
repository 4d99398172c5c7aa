"""The typed holes of a whole project. Each kind has its question, suggestions and validator in one module."""
