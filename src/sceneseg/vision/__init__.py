"""Image-text encoders, 2D mask teachers and lifting to 3D."""
