"""Find stored datetimes that may have lost their zone, read-only: read → decode → report."""
