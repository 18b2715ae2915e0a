"""Named blocks of columns, fitted on training rows."""
