"""Extractors, which turn a clip into an array and fit nothing, and their cache."""
