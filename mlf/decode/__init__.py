"""From probabilities or scores to label sets. Arrays in, arrays out."""
