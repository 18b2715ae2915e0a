"""Estimators that join features, a model and a decision rule."""
