"""Rules about secrets, and the means that protect them."""
