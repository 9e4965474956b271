"""The typed request and queries. Nothing here imports the numeric stack, so mistakes are reported at once."""
