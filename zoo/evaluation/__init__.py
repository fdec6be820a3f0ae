"""Ranking metrics and triple classification."""
