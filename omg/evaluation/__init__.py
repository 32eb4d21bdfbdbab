"""Scores, and the tables, plots and report that show them."""
