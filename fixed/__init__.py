"""What an application can do today, and a candidate fix for upstream."""
