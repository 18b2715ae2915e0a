"""From a config to cells, and from cells to tables and plots."""
