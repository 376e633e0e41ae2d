"""A rendered town with exact poses, for the demo and the tests."""
