"""Sweeps and `model: auto`: trials, the searches that propose them, and the choice of a winner."""
