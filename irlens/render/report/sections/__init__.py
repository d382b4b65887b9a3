"""The parts of the page, one a file. Each has a function from a `Draft` to its HTML."""
