"""Open each kind of database without changing it. It knows nothing of datetimes."""
