"""Which rows are held out from which."""
