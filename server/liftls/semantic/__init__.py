"""Questions about Python that every analysis asks, each with one answer."""
