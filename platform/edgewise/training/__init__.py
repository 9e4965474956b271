"""The one training loop, which is the same in-process and on a Ray Train worker."""
