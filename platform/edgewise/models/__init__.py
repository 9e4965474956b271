"""Networks: an encoder made of backbone layers, and the readouts and decoders that follow it."""
