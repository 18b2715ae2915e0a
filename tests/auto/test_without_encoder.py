import subprocess
import sys

SCRIPT = """
import sys
from mlf.cli.main import main
main(["auto", sys.argv[1], "-o", "m.mlf", "--jobs", "1"])
main(["predict", "m.mlf", sys.argv[1], "-o", "p.jsonl"])
assert not {"torch", "transformers", "tokenizers", "huggingface_hub"} & set(sys.modules)
sys.modules["torch"] = None
sys.exit(main(["auto", sys.argv[1], "-o", "m.mlf", "--encoder", "."]))
"""


def test_auto_names_the_option_once_and_needs_no_torch_without_it(tmp_path, tagged_csv):
    command = [sys.executable, "-c", SCRIPT, tagged_csv]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2 and (tmp_path / "p.jsonl").exists(), done.stderr
    assert (done.stdout + done.stderr).count("--encoder") == 1
    assert done.stderr.endswith("pip install 'mlf[encoders]'\n")
