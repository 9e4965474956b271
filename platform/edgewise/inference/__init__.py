"""The model folder, and the Predictor that answers from it."""
