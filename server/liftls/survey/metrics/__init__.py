"""The measures of an inventory: imports, coupling, clones, concerns and coverage."""
