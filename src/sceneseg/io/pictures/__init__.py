"""The preview of a result, and the lettering that floor plans share with it."""
