"""Scan formats, capture layouts and exports."""
