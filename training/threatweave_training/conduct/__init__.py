"""The step `techniques`: a second reader of techniques, and the head `conduct`."""
