"""Facts about the installation: what is loaded, what would be, and which wheels there are."""
