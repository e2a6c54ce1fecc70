"""ConRE: which identifiers of a document share an owner."""
