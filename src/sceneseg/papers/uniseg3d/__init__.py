"""UniSeg3D (Xu et al. 2024): its inference rules, its checkpoints and its open-vocabulary protocol."""
