"""The front camera: descriptor, short list and re-ranking."""
