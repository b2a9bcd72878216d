"""Packs, their detectors and recognisers, downloads and the runtime."""
