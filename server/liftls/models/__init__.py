"""Knowledge about libraries, as TOML."""
