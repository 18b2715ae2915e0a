#!/usr/bin/env bash
# Builds the wheel, installs it outside the checkout, and uses it there as a new user does.
# The libraries are the newest that pyproject.toml admits, or the lowest. Nothing is pinned.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
usage='usage: check_wheel.sh PYTHON newest|lowest'
python=${1:?$usage} versions=${2:?$usage}
[[ $versions =~ ^(newest|lowest)$ ]] || { echo "$usage" >&2 && exit 2; }
mirror=$checkout/../shared/datasets
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH
step() { echo "[$versions, $SECONDS s] $*"; }

step "Install on $("$python" --version)"
"$python" -m venv "$work/venv"
# From a copy, so that nothing left by an earlier build gets in.
mkdir "$work/source"
cp -R "$checkout"/{mlf,pyproject.toml,README.md} "$work/source"
cp -R "$checkout"/{tests,scripts/demo.py} "$work"
cd "$work"
export PATH=$work/venv/bin:$PATH MLF_HOME=$work/home
touch bounds.txt
[[ $versions == newest ]] || python - >bounds.txt <<'PYTHON'
import re, tomllib
with open("source/pyproject.toml", "rb") as file:
    for requirement in tomllib.load(file)["project"]["dependencies"]:
        if ">=" in requirement.partition(";")[0]:
            print(*re.match(r"([\w-]+)>=([\d.]+)", requirement).groups(), sep="==")
PYTHON
pip=(python -m pip --quiet --disable-pip-version-check)
"${pip[@]}" wheel --no-deps --wheel-dir dist ./source
# Of wheels alone, since mlf promises to need no compiler.
"${pip[@]}" install --no-compile --only-binary :all: -c bounds.txt dist/mlf-*.whl pytest hypothesis
diff -r -x __pycache__ source/mlf venv/lib/python*/site-packages/mlf
mv source/pyproject.toml . # for pytest's settings
rm -rf source
python -m pip freeze | grep -iE '^(numba|numpy|pandas|scikit-learn|scipy)==' | xargs

step "The README's first example"
if [[ -d $mirror ]]; then
    export MLF_MIRROR=$mirror
    train=nlupp-banking:train new=nlupp-banking:test least=0.8
    mlf fetch nlupp-banking
else
    train=train.csv new=new.csv least=0.5
    python -c 'import demo, pathlib; demo.write_corpus(pathlib.Path("corpus.csv"), 1500)'
    mlf split corpus.csv --train $train --test $new
fi
mlf auto $train -o model.mlf
mlf predict model.mlf $new -o tagged.csv
mlf evaluate tagged.csv $new --json | python -c '
import json, sys
score = json.load(sys.stdin)["instance_f1"]
print(f"instance-F1 of the installed wheel: {score:.3f}")
sys.exit(score < float(sys.argv[1]))' $least

step "The released models and run, and the quick tests"
pytest --quiet -k 'not saved_again' tests/store/test_released.py tests/features \
    tests/experiments/test_released_run.py tests/data/test_{load,predictions}.py
step Passed
