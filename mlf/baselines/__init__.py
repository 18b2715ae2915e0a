"""The comparison methods, which only `mlf run` offers."""
