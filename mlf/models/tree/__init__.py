"""The label tree, for very many labels."""
