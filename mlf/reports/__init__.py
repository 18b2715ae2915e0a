"""From cells or predictions to tables, plots and pages."""
