"""The `Segmenter` protocol and the default segmenter: masks, names and search."""
