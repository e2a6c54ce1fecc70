"""What is known across documents: identity clusters, and indicators.

Each of the two has a compacted topic of evidence, which workers and analysts write, and a compacted
topic of events, which one worker at a time keeps equal to what the evidence gives. The modules here
do that for both. `clusters/` and `indicators/` each supply a `Replica` that says what follows from
the evidence.
"""
