"""Hydra configs. The groups mirror the package."""
