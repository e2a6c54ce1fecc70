"""Rules that find indicators and identifiers in a text."""
