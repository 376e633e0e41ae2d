"""Users' recordings, turned into frames and poses."""
