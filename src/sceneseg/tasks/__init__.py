"""Segmenting, naming, clicking, finding and tiling."""
