"""What global names certainly mean when a function runs."""
