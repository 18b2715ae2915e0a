"""Readers, features and the catalogue of data sets."""
