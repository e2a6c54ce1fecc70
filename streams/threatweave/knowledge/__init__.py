"""Actors, malware, tools and campaigns that ATT&CK and the MISP galaxies know by name."""

from threatweave.knowledge.known import KnownNames, NameHit

__all__ = ["KnownNames", "NameHit"]
