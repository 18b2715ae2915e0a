PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
PINS = pyproject.toml constraints.txt
# The newest Python that numba supports. micromamba fetches it, unless NEWEST_PYTHON names one.
NEWEST = 3.15
NEWEST_PYTHON ?= .python-$(NEWEST)/bin/python

TABLES = wang-1 wang-2 wang-3 wang-4 wang-5 pillai-1 pillai-2 pillai-fig1
RESULTS ?= results
# Options of mlf run, such as RUN="--dataset bibtex" or RUN="--scheduler ADDRESS".
RUN ?=

.PHONY: demo docs wheel wheel-newest wheel-lowest test test-compile test-browser test-proxy test-label-studio test-sentence-models test-encoders-lowest lint clean quick tables report $(TABLES)

# Train and predict on a small synthetic corpus, and print the ablation table.
demo: $(VENV)/.base
	$(BIN)/python scripts/demo.py demo

# The manual as a site, in build/site. A broken link fails it.
# Its pages link to one another as they stand in the repository, so a folder of links mirrors that.
docs: $(VENV)/.docs
	rm -rf build/pages && mkdir -p build/pages
	ln -s $(addprefix ../../,README.md CHANGELOG.md configs datasets docs results scripts) build/pages
	$(BIN)/mkdocs build --strict

# Needs a C++ compiler, for the LIBLINEAR baselines.
# The tests of one file go to one process, so that its fixtures are trained once.
test: lint
	$(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist loadfile

# mlf compile fills an empty cache, and then real data need no other kernel. It takes minutes.
test-compile: $(VENV)/.full
	MLF_TEST_COMPILE=1 $(BIN)/pytest tests/cli/test_start.py -k after_compile

# The page of mlf serve and the page of errors in browsers. Needs chromium and chromedriver on the
# PATH, and takes Firefox with geckodriver, and nginx, if they are there.
test-browser: $(VENV)/.full
	$(INSTALL) selenium
	MLF_TEST_BROWSER=1 MLF_TEST_PROXY=1 $(BIN)/pytest tests/serving/test_page.py

# mlf serve behind a real nginx on the loopback address, also with curl's and Java's clients.
test-proxy: $(VENV)/.full
	nginx -v
	MLF_TEST_PROXY=1 $(BIN)/pytest tests/serving/test_proxy.py

# mlf serve with a real Label Studio, which gets an environment of its own. It takes minutes.
test-label-studio: $(VENV)/.full
	$(PYTHON) -m venv $(VENV)/label-studio
	$(VENV)/label-studio/bin/python -m pip install --quiet label-studio
	LABEL_STUDIO=$(abspath $(VENV))/label-studio/bin/label-studio $(BIN)/pytest tests/serving/test_label_studio.py

# Frozen embeddings against those of sentence-transformers. It downloads three models, 640 MB.
test-sentence-models: $(VENV)/.full
	$(INSTALL) -e '.[encoders]' sentence-transformers
	MLF_TEST_HUB=1 $(BIN)/pytest -s tests/encoders/test_against_library.py

# The encoders' tests with the lowest versions that their extra admits. It downloads gigabytes.
LOWEST = $(VENV)/encoders-lowest
test-encoders-lowest:
	$(PYTHON) -m venv $(LOWEST)
	sed -n 's/^encoders = //p' pyproject.toml | tr -d '[]" ' | tr , '\n' | sed 's/>=/==/' >$(LOWEST)/bounds.txt
	grep -E '^(llvmlite|numba|numpy|scipy)==' constraints.txt >>$(LOWEST)/bounds.txt
	$(LOWEST)/bin/python -m pip install --quiet --no-compile -c $(LOWEST)/bounds.txt -e '.[encoders,serve]' pytest hypothesis
	$(LOWEST)/bin/python -m pytest tests/encoders

# Build the wheel, and use it outside the checkout with no pins.
wheel:
	scripts/check_wheel.sh $(PYTHON) newest

wheel-newest: $(filter .python-%,$(NEWEST_PYTHON))
	scripts/check_wheel.sh $(NEWEST_PYTHON) newest

# The lowest versions have wheels for Python 3.11 and 3.12.
wheel-lowest:
	scripts/check_wheel.sh $(PYTHON) lowest

lint: $(VENV)/.full
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# A few minutes' sample of the tables.
quick: $(VENV)/.base
	$(BIN)/mlf run configs/quick.yaml -o runs/quick $(RUN)
	$(BIN)/mlf report runs/quick -o runs/quick/tables.html
	$(BIN)/mlf report runs/quick

# Compute the cells that $(RESULTS) lacks. A failed cell fails make, after the report.
tables: $(VENV)/.full
	$(BIN)/mlf run $(TABLES:%=configs/%.yaml) -o $(RESULTS) $(RUN); \
	status=$$?; [ $$status -gt 1 ] || $(MAKE) report || exit; exit $$status

$(TABLES): $(VENV)/.full
	$(BIN)/mlf run configs/$@.yaml -o $(RESULTS) $(RUN)
	$(BIN)/mlf report $(RESULTS)/$@.plan

# From the stored cells alone: no data and no training.
PLANS = $(wildcard $(TABLES:%=$(RESULTS)/%.plan))
report: $(VENV)/.base
	$(BIN)/mlf report $(PLANS) -o $(RESULTS)/tables.md
	$(BIN)/mlf report $(PLANS) -o $(RESULTS)/tables.tex
	$(BIN)/mlf report $(PLANS) -o $(RESULTS)/tables.csv
	$(BIN)/mlf report $(PLANS) -o $(RESULTS)/tables.html --plots $(RESULTS)/plots

clean:
	rm -rf $(VENV) .python-*/ demo build *.egg-info

.python-%/bin/python:
	micromamba create --quiet --yes --prefix $(CURDIR)/.python-$* --override-channels -c conda-forge python=$*

$(VENV)/.base: $(PINS)
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "mlf needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) -e .
	touch $@

$(VENV)/.docs: $(VENV)/.base
	$(INSTALL) -e '.[docs]'
	touch $@

$(VENV)/.full: $(VENV)/.base
	$(INSTALL) -e '.[baselines,spen,cluster,serve,skos,tables,dev]'
	touch $@
