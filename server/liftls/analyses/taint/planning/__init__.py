"""The cheap facts that decide which definitions, calls and statements are tracked."""
