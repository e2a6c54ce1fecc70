"""Clients, topics and records, for everything that talks to the brokers."""
