"""Turn stored bytes into values, and find the datetimes and the raw bytes in those."""
