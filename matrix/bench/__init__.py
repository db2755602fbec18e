"""`nox -s bench`: each speed claim beside its baseline, measured in one run."""
