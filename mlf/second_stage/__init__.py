"""From evidence about (row, label) pairs to label sets. docs/architecture.md has the plan."""
