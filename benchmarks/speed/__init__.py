"""Every figure of speed and memory, in one run."""
