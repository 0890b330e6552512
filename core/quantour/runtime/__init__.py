"""How work is run: compiled, in batches, in parallel, and with progress shown."""
