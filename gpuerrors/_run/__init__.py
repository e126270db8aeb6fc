"""Runs a command with its launches traced, or with GPU core dumps armed."""
