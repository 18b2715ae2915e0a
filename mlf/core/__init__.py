"""The types and names that every layer shares."""
