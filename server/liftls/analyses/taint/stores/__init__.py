"""What a program keeps between requests: tables, models, sessions and signed tokens."""
