"""The options and the methods, each declared once. Nothing numerical is imported."""
