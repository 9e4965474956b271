"""Pretraining: a file for each method, beside what they share."""
