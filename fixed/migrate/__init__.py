"""Give stored datetimes their zones back. The only code that writes to a user's database."""
