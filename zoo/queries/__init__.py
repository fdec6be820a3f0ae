"""Queries to a run, by id or by name."""
