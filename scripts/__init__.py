"""Tools for developing vultus; not installed with it."""
