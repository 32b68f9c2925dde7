"""Diff2Scene (Zhu et al. 2024): its 2D teachers, its 3D student and their ensemble."""
