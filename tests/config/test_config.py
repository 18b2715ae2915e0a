import pytest
from pydantic import BaseModel

from mlf.config.registry import METHODS
from mlf.config.training import TrainingConfig
from mlf.config.yaml_file import load_config
from mlf.errors import InputError
from mlf.tagger.build import build_tagger

BOMB = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9))


class Methods(BaseModel):
    methods: dict[str, TrainingConfig]


@pytest.fixture
def read(tmp_path):
    def read(text, schema=TrainingConfig, **flags):
        (tmp_path / "c.yaml").write_bytes(text.encode())
        return load_config(schema, tmp_path / "c.yaml", flags)

    return read


def test_a_config_reaches_the_estimators(read):
    text = "\ufeffmodel: BR\r\nstrength: 1e-4\r\nl1_ratio: [0.1, 0.5]\r\n"
    text += "no_calibration: yes\r\nseed: 1\r\n"
    config = read(text + "labels: [no, 007]\r\nword_pairs: true\r\n", seed=2)
    tagger = build_tagger(config)
    model = tagger.classifier.estimator
    assert (model.strength, model.l1_ratio, model.random_state) == (1e-4, [0.1, 0.5], 2)
    assert tagger.classifier.calibration == "none" and tagger.word_pairs
    assert config.read_options().labels == ("no", "007")


@pytest.mark.parametrize("model", [name for name, method in METHODS.items() if not method.extra])
def test_every_key_of_a_model_is_a_parameter_of_it(model):
    parameters = build_tagger(TrainingConfig(model=model)).classifier.get_params()
    names = {name.rpartition("__")[2] for name in parameters} | {"no_calibration"}
    assert set(METHODS[model].keys) <= names & set(TrainingConfig.model_fields)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 0\nl1-ratio: 1\n", "line 2: unknown key l1-ratio; did you mean l1_ratio"),
        ("\nmodel: CMB\n", "line 2: model should be .*not cmb; did you mean cbm"),
        ("l1_ratio:\n- 0.5\n- 2\n", "line 3: l1_ratio should be less than or equal to 1, not 2"),
        ("l1_ratio: 0,5\n", "write a decimal point"),
        ("strength: .nan\n", "strength should be a valid number"),
        ("strength: []\n", "at least 1 item"),
        ("seed: 0\nn_components: 3\n", "line 2: n_components: applies to cbm, not to the model br"),
        ("seed: 0\nseed: 1\n", "line 2: the key seed is given twice"),
        ("labels:\n\t- a\n", "line 2: not valid YAML: indent with spaces"),
        ("- a\n", "expected lines of the form key: value"),
        ("seed: !!python/object/apply:os.getpid []\n", "is not allowed"),
        ("labels: &a [*a]\n", "nested past the limit"),
        ("labels: " + "[" * 50 + "]" * 50, "nested past the limit"),
        (BOMB, "aliases expand past the limit"),
    ],
    ids=lambda value: value[:24],
)
def test_faults_are_placed_and_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_nested_configs_merge_and_are_checked(read):
    text = "methods:\n  a: &a {seed: 1, cv: 3}\n  b: {<<: *a, seed: 2}\n"
    merged = read(text, Methods).methods["b"]
    assert (merged.seed, merged.cv) == (2, 3)
    with pytest.raises(InputError, match="line 4: unknown key sead; did you mean seed"):
        read(text + "  c: {sead: 1}\n", Methods)
