"""Turns exceptions into errors of the tree: it joins recognising, diagnosing and raising."""
