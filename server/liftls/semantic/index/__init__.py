"""The module index: what each file defines, imports and mentions."""
