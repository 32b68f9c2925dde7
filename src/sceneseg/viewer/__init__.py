"""The browser viewer. It needs the `viewer` extra."""
