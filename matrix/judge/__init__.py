"""Judge candidate fixes: sources → evidence → checks."""
