"""The forms in which people keep taxonomies, each read as a list of entries."""
