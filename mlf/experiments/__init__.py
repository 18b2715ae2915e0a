"""From a config to cells."""
