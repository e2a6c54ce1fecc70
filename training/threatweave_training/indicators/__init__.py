"""Trains and scores `indicators`, the model of verdicts, roles and what a value indicates."""
