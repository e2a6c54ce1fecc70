"""Threats' names and their relations, learned from real articles."""
