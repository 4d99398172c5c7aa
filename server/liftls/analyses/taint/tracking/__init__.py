"""The walk of one definition that follows values from sources to sinks."""
