"""Sparse products, sampling, walks and skip-gram. numba covers what torch lacks."""
