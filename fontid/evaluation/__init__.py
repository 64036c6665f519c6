"""Accuracy metrics, and fitting the calibration."""
