"""What the audit and the migration share. `docs/development.md` has the map."""
