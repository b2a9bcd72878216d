"""Every published figure comes from here: `python -m benchmarks SUITE --data FOLDER`."""
