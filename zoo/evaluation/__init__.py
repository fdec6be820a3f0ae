"""Ranking, classification and calibration."""
