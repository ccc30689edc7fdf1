"""Scores and prediction files."""
