#!/usr/bin/env bash
# Builds the wheel, installs it outside the checkout, and trains, predicts and reports from there.
# The libraries are those of the Python that is named, so nothing is installed twice.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
python=${1:?usage: check_wheel.sh PYTHON}
packages='import sysconfig; print(sysconfig.get_path("purelib"))'
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH

# From a copy, so that nothing left by an earlier build gets in.
mkdir "$work/source"
cp -R "$checkout"/{mlf,pyproject.toml,README.md} "$work/source"
cp "$checkout"/tests/experiments/released/train.csv "$work/notes.csv"
"$python" -m venv --without-pip "$work/venv"
installed=$("$work/venv/bin/python" -c "$packages")
# Python follows no .pth file in a folder that is added so, and so finds no editable mlf.
"$python" -c "$packages" >"$installed/libraries.pth"
cd "$work"
pip=(venv/bin/python -m pip --quiet --disable-pip-version-check)
"${pip[@]}" wheel --no-deps --wheel-dir dist ./source
"${pip[@]}" install --no-deps --ignore-installed dist/mlf-*.whl
diff -r -x __pycache__ source/mlf "$installed/mlf"
rm -rf source

mlf=venv/bin/mlf
$mlf fetch --list >/dev/null
$mlf split notes.csv --train train.csv --test test.csv
$mlf auto train.csv -o notes.mlf
$mlf predict notes.mlf test.csv | $mlf evaluate - test.csv --json | venv/bin/python -c '
import json, sys
score = json.load(sys.stdin)["micro_f1"]
print(f"micro-F1 of the installed wheel: {score:.2f}")
sys.exit(score < 0.5)'
cat >trial.yaml <<'YAML'
datasets: [{name: notes, train: train.csv, test: test.csv}]
seeds: [0]
methods: {BR: {model: br}}
YAML
$mlf run trial.yaml -o run --jobs 1
$mlf report run -o report.html
