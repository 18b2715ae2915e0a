"""The micro-F loop and its learners."""
