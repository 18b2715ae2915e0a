"""`auto`: facts, a plan, members fitted on folds, a second stage and a result.

Read `pipeline.py` first. docs/architecture.md has the picture.
"""
