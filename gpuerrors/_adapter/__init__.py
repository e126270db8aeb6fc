"""The one shape that every library has for its callers: its checks, and the loaded library."""
