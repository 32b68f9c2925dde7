"""Tensor twins of the replaceable functions of `geometry`, which document their arguments and results.

They add no floats atomically, so a device gives the same result each time.
"""
