"""One reader for each scan format: `read(path) -> Scan`. Each imports its library when it is first used."""
