"""What the probes share. Nothing here is a probe."""
