"""Recognise SQL text, and plan how to bind the values spliced into it."""
