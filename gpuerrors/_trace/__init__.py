"""The launch trace: records where each kernel was launched, and finds the one that faulted."""
