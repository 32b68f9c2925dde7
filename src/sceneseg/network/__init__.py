"""The networks, their model folders and checkpoint importers."""
