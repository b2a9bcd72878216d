"""Frames to faces: find, choose, align, embed, pose, mesh and tracks."""
