"""Labelled rooms, read from disk or generated."""
