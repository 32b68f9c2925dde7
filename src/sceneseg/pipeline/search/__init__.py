"""The objects that a request means."""
