"""Estimate valence and arousal from video."""
