"""Child processes with limits on time and memory, so that a bad document costs only itself."""
