"""Rules about untrusted data that is interpreted."""
