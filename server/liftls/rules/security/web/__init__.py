"""Rules about the requests, responses and settings of web applications."""
