"""Voxel maps and sparse convolution."""
