"""Data sets: how they are read, stored, split, turned into features and cut into batches."""
