"""Probabilistic models of label sets."""
