"""Lists and maps as JSON, Python, NumPy and R print them. Nothing here is evaluated."""

import ast
import json
import re
import warnings
from typing import Any

_CALL = r"(?:(?:np|numpy)\.\w+|array|tensor|list|tuple|set|frozenset|dict_keys|Index|c)\("
_STRING = r"""[bu]?(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_WORD = r"-?\.?[0-9][0-9.]*+(?:e[-+]?[0-9]++)?|(?:np\.)?(?:True|False)_?|None|null|nan|NaN"
_WORD += "|true|false|TRUE|FALSE"
_TOKEN = re.compile(
    rf"[\s,]*+(?:(?:dtype|device)=(?:{_STRING}|[\w.]++)|(?P<string>{_STRING})|(?P<open>{_CALL}|[\[({{])"
    rf"|(?P<close>[\])}}])|(?P<colon>:)|(?P<word>{_WORD})(?=[\s,:\])}}]))",
    re.DOTALL,
)
_START = re.compile(rf"[\[({{]|{_CALL}")
_CLOSERS = {"[": "]", "(": ")", "{": "}"}
_COLON = object()
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


def literal(cell: str) -> list[Any] | dict[str, Any] | None:
    """Return the list or map that a cell spells, or None. Numbers stay as they were written."""
    if not _START.match(cell):
        return None
    try:
        return _DECODER.decode(cell)
    except (ValueError, RecursionError):
        pass
    try:
        return _printed(cell)
    except (ValueError, SyntaxError, IndexError, TypeError):
        return None


def _printed(cell: str) -> list[Any] | dict[str, Any]:
    """Commas are optional, as NumPy prints none."""
    stack: list[tuple[str, list[Any]]] = [("", [])]
    at = 0
    while at < len(cell):
        token = _TOKEN.match(cell, at)
        if token is None:
            raise ValueError
        at = token.end()
        if token["open"]:
            stack.append((token["open"], []))
        elif token["close"]:
            opener, items = stack.pop()
            if _CLOSERS[opener[-1]] != token["close"]:
                raise ValueError
            stack[-1][1].append(_group(opener, items))
        elif token["colon"]:
            stack[-1][1].append(_COLON)
        elif token["string"]:
            stack[-1][1].append(_string(token["string"]))
        elif token["word"]:
            word = token["word"].removeprefix("np.").removesuffix("_")
            stack[-1][1].append(None if word in ("None", "null") else word)
    [(_, [value])] = stack
    return value if isinstance(value, list | dict) else [value]


def _group(opener: str, items: list[Any]) -> Any:
    if _COLON not in items:
        return items[0] if len(opener) > 1 and len(items) == 1 else items
    keys, values = items[::3], items[2::3]
    if opener != "{" or _COLON in keys + values or any(i is not _COLON for i in items[1::3]):
        raise ValueError
    return dict(zip(keys, values, strict=True))


def _string(token: str) -> str:
    try:
        return json.loads(token)
    except ValueError:
        with warnings.catch_warnings(action="ignore"):  # an unknown escape stands for itself
            text = ast.literal_eval(token)
    return text.decode() if isinstance(text, bytes) else text
