"""Corpus readers, which all return one table of clips, and the tables users read and write."""
