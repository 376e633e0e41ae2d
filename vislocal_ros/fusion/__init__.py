"""The belief over places, and the estimate that follows from it."""
