"""Pictures of a result: the preview and the floor plan."""
