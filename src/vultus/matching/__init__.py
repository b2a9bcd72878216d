"""Embeddings to scores: calibration, fusion, pair classifiers and re-ranking."""
