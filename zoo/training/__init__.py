"""Batches, losses, the row-sparse optimiser, presets and the fit."""
