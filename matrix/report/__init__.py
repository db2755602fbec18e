"""Render results as Markdown. Nothing here runs or decides anything."""
