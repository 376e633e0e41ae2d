"""AMCL for cameras: map a route from one recording, then localize on it."""
