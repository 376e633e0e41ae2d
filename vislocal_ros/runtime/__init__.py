"""Assembling a network and running it."""
