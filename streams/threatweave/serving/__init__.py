"""A model repository, run in this process or on Triton."""
