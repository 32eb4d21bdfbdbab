"""A synthetic corpus whose pictures and sound depend on its labels."""
