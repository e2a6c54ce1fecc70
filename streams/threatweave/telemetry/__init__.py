"""Logs, metrics and health. None of them ever holds a value from a document."""
