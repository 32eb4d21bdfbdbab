"""Combining members' predictions: arrays in, arrays out."""
