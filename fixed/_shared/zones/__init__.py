"""Each thread's zone, and how a datetime stands to it."""
