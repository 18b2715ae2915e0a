import csv
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from mlf.cli.main import main

MIRROR = Path(__file__).resolve().parents[2] / "shared" / "datasets"
TOPICS = {"bread": "flour yeast oven", "fish": "trout hook bait", "rain": "drizzle cloud storm"}


@pytest.fixture(scope="session", autouse=True)
def _own_data_folder(tmp_path_factory):
    """Keep every test away from the user's cache, and from the public sources."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLF_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("MLF_MIRROR", str(MIRROR))
        yield


@pytest.fixture(scope="session")
def datasets():
    """The mirror of real data sets. With it, names such as "emotions:train" load."""
    if not MIRROR.is_dir():
        pytest.skip(f"needs a mirror of the data sets in {MIRROR}")
    return MIRROR


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def mlf_cli(capsys, tmp_path, monkeypatch):
    """Run `mlf ARGUMENTS...` in tmp_path, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        capsys.readouterr()
        result = Result(main([str(argument) for argument in arguments]), *capsys.readouterr())
        assert result.status in (status if isinstance(status, tuple) else [status]), result.err
        if status == 2:
            assert result.err.count("\n") == 1, result.err
        return result

    return run


@pytest.fixture
def tagged_csv(tmp_path):
    """80 synthetic texts, with columns id, text and labels, whose words give their tags away."""
    rng = np.random.default_rng(0)
    path = tmp_path / "notes.csv"
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "text", "labels"])
        for row in range(80):
            tags = [tag for tag in TOPICS if rng.random() < 0.4]
            words = [word for tag in tags for word in rng.choice(TOPICS[tag].split(), 3)]
            words += [f"filler{number}" for number in rng.integers(20, size=3)]
            writer.writerow([f"n{row}", " ".join(words), "|".join(tags)])
    return path
