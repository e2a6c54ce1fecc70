"""The names in a document: actors, malware, tools, places and more."""
