"""Count what was found, and tell it."""
