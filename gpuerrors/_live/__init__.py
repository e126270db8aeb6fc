"""The running process: what its driver knows, and the diagnosis that follows from it."""
