"""The search over features, models and decisions."""
