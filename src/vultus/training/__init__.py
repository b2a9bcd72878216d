"""Labelled faces to calibrations, predictors and classifiers."""
