"""Scores to error rates, curves and mixed models. Knows nothing of images."""
