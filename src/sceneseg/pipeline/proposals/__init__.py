"""Masks that images propose: SAM's, lifted to superpoints, for what the network misses."""
