# `make docs` fills docs_dir and builds the site.
site_name: mlf
docs_dir: build/pages
site_dir: build/site
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false # it would be loaded from elsewhere
extra_css: [docs/site.css]
hooks: [docs/site_hooks.py]
exclude_docs: |
  __pycache__/
  /results/cells/
  /results/tables.html
  /docs/site_hooks.py
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Home: README.md
  - Tutorial: docs/tutorial.md
  - How to:
      - docs/training.md
      - docs/taxonomy.md
      - docs/picking.md
      - docs/improving.md
      - docs/promises.md
      - docs/monitoring.md
      - docs/serving.md
      - docs/encoders.md
      - docs/many-labels.md
      - docs/study.md
  - Reference:
      - docs/commands.md
      - docs/python.md
      - docs/http.md
      - docs/data.md
      - datasets/README.md
      - docs/files.md
      - docs/measures.md
      - docs/privacy.md
      - docs/experiments.md
      - CHANGELOG.md
  - Methods:
      - docs/auto.md
      - docs/methods.md
      - docs/methods-rows.md
      - docs/methods-use.md
      - docs/methods-encoders.md
      - docs/micro-f.md
      - docs/baselines.md
  - Results:
      - docs/results.md
      - The papers' tables: results/tables.md
  - Development:
      - docs/architecture.md
      - docs/testing.md
