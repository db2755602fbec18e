"""What the audit and the migration share: open a database, decode, select, judge and count."""
