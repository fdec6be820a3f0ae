"""A new run for a changed dataset, without another fit."""
