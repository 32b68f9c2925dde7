"""Plain types, the vocabulary, the cache, errors and progress."""
