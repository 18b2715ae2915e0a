"""`mlf serve`: a model behind HTTP."""
