"""Estimators that take raw texts."""
