"""Who did what: the relations between a document's names, places, sectors and flaws."""
