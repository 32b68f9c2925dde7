"""UniSeg3D and Diff2Scene as published."""
