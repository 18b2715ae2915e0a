"""Files, threads, workers, memory and compiled code. Nothing here knows of labels."""
