"""Features, a model and a decision, joined."""
