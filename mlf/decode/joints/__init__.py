"""Distributions over label sets, for a batch of rows."""
