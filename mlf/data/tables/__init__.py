"""From a table's cells to texts, numbers and labels, whatever file they came from."""
