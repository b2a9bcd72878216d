"""Faces to quality measures."""
