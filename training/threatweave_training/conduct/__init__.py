"""The head `conduct`, and the sub-techniques that are too rare for the classifier's own run."""
