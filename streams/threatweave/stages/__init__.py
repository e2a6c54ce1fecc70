"""The stages that annotate a `Doc`. `threatweave.enrich` runs them in order."""
