"""Folds, out-of-fold predictions and searches."""
