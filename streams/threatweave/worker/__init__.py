"""The Faust worker: it consumes, publishes and acks."""
