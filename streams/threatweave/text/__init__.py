"""Sentences, tokens and windows; shared with training."""
