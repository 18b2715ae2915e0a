"""Write tiny encoders of every kind, with what they predict, into a new folder of `released/`.

Run it with a release's code: `RELEASED=FOLDER pytest tests/encoders/write_released.py`.
"""

import json
import os
import shutil
from pathlib import Path

import mlf

COMMANDS = {
    "auto": "auto train.csv --encoder tiny --epochs 16",
    "auto-frozen": "auto train.csv --encoder dense --no-fine-tune --keep-words 20",
    "auto-tied": "auto few.csv --encoder tiny --taxonomy labels.csv --epochs 4",
    "auto-no-rows": "auto --encoder tiny --taxonomy labels.csv --no-fine-tune",
    "auto-many": "auto train.csv --encoder tiny --taxonomy many.csv --no-fine-tune",
    "fine-tuned": "train train.csv --model encoder --encoder tiny --epochs 16",
    "frozen": "train train.csv --model encoder --encoder dense --no-fine-tune",
    "tied": "train few.csv --model encoder --encoder tiny --taxonomy labels.csv --epochs 4",
}
TAXONOMY = "label,name\nbread,flour yeast\nfish,trout hook\nrain,drizzle cloud\nearly,then\n"


def test_write(mlf_cli, notes, notes_csv, tiny, sentence_model):
    folder = Path(__file__).parent / "released" / os.environ["RELEASED"]
    folder.mkdir()  # never over a release's files
    shutil.copytree(tiny, "tiny")
    shutil.copytree(sentence_model({"pooling_mode": "max"}, "Tanh"), "dense")
    Path("labels.csv").write_text(TAXONOMY)
    Path("many.csv").write_text(TAXONOMY + "".join(f"n{k},then\n" for k in range(1500)))
    Path("few.csv").write_text("\n".join(Path("train.csv").read_text().splitlines()[:61]))
    texts = [*notes[0][300:304], " ".join(notes[0][304:312])]  # the last is past one window
    lines = []
    for name, command in COMMANDS.items():
        mlf_cli(*command.split(), "-o", folder / f"{name}.mlf", "--jobs", 1)
        tagger = mlf.load(folder / f"{name}.mlf")
        case = {"command": command, "texts": texts, "tags": tagger.tag(texts)}
        case["scores"] = tagger.predict_proba(texts).astype(float).round(3).tolist()
        lines.append(f"{json.dumps(name)}: {json.dumps(case)}")
    (folder / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
