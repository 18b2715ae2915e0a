"""A researcher's own methods, from a Python file that the command line names."""

import hashlib
import re
import sys
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from inspect import signature
from itertools import product
from math import prod
from pathlib import Path
from types import ModuleType
from typing import Any

from mlf.config.options import DECODING, FEATURES, READING
from mlf.config.registry import FACTS, METHODS
from mlf.config.yaml_file import Document, Place
from mlf.data.tables.cells import shown, suggestion
from mlf.errors import InputError
from mlf.experiments.probabilities import PROBABILITIES
from mlf.system.files import reading

MAX_COMBINATIONS = 1000

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Plugin:
    """It travels as its bytes, so a worker needs no copy, and runs just what the key covers."""

    name: str
    code: bytes = field(repr=False)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.code).hexdigest()

    @property
    def methods(self) -> dict[str, Callable[..., Any]]:
        return _run(self)


def load_plugins(paths: Sequence[str]) -> dict[str, Plugin]:
    """Run the files, and return the one that defines each method."""
    found: dict[str, Plugin] = {}
    for path in dict.fromkeys(paths):
        with reading(path):
            plugin = Plugin(path, Path(path).read_bytes())
        for name in plugin.methods:
            if name in found or name.lower() in (*METHODS, FACTS, PROBABILITIES):
                owner = found[name].name if name in found else "mlf"
                raise InputError(f"{owner} has a method {shown(name)} too; rename this one", path)
            found[name] = plugin
    return found


@cache
def _run(plugin: Plugin) -> dict[str, Callable[..., Any]]:
    module = ModuleType(f"mlf_plugin_{plugin.digest[:16]}")
    module.__file__ = plugin.name
    sys.modules[module.__name__] = module  # where dataclasses and pickle look for it
    try:
        exec(compile(plugin.code, plugin.name, "exec"), vars(module))
    except SyntaxError as error:
        raise InputError(f"not valid Python: {error.msg}", plugin.name, error.lineno) from None
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        line = next((f.lineno for f in reversed(frames) if f.filename == plugin.name), None)
        raise InputError(f"{type(error).__name__}: {error}", plugin.name, line) from None
    methods = vars(module).get("METHODS")
    if not isinstance(methods, dict) or not all(
        isinstance(name, str) and callable(function) for name, function in methods.items()
    ):
        cause = "expected a dict METHODS, from a name to a function that returns a classifier"
        raise InputError(cause, plugin.name)
    return methods


def keys_of_mlf(settings: dict[str, Any]) -> list[str]:
    """Return the keys of a plugin's method that mlf takes. The others go to its function."""
    keys = ["model", *(option.name for option in (*READING, *FEATURES))]
    if "decode" in settings:
        return [*keys, *(option.name for option in DECODING), "cv"]
    lists = (value for key, value in settings.items() if key not in keys and type(value) is list)
    is_tuned = any(len(values) > 1 for values in lists)
    return [*keys, "cv"] if is_tuned else keys


def combinations(keywords: dict[str, Any]) -> list[dict[str, Any]]:
    """Return every choice of one value from each list among a function's keywords."""
    lists = {key: value for key, value in keywords.items() if isinstance(value, list)}
    return [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]


def own_settings(
    document: Document, function: Callable[..., Any], values: dict[str, Any], at: Place
) -> dict[str, Any]:
    """Return the keywords that a config's method gives to its function, checked by their names."""
    taken, parameters = keys_of_mlf(values), signature(function).parameters
    names = [
        name
        for name, p in parameters.items()
        if p.kind in (p.KEYWORD_ONLY, p.POSITIONAL_OR_KEYWORD)
    ]
    takes_any = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    for key in values:
        if key in taken and key in names:
            cause = f"{shown(key)} is an option of mlf; give the function's parameter another name"
            raise document.fault(cause, (*at, key))
        if key not in (*taken, *names) and not takes_any:
            hint = suggestion(key, [*names, *taken, "decode"])
            hint = "; it needs decode or rules" if key in keys_of_mlf({"decode": ""}) else hint
            raise document.fault(f"unknown key {shown(key)}{hint}", (*at, key))
        if key not in taken and values[key] == []:
            raise document.fault(f"{key} lists no value; for an empty list write [[]]", (*at, key))
    own = {key: _typed(document, v, (*at, key)) for key, v in values.items() if key not in taken}
    if prod(len(value) for value in own.values() if isinstance(value, list)) > MAX_COMBINATIONS:
        raise document.fault(f"the lists are past the limit of {MAX_COMBINATIONS:,} choices", at)
    return own


def _typed(document: Document, value: Any, at: Place) -> Any:
    """No schema says what the function wants, so a value is what it looks like, unless quoted."""
    if isinstance(value, dict):
        return {key: _typed(document, each, (*at, key)) for key, each in value.items()}
    if isinstance(value, list):
        return [_typed(document, each, (*at, place)) for place, each in enumerate(value)]
    if value is None or document.quoted[at]:
        return value
    if re.fullmatch(r"[-+]?[0-9][0-9_]{0,99}(?<!_)", value):
        return int(value.replace("_", ""))
    if re.fullmatch(r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|\.inf)", value):
        return float(value.replace(".inf", "inf"))
    return _TRUTH.get(value.lower(), value)
