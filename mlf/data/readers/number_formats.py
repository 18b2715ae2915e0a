"""A number as a spreadsheet shows it, under the formats that codes have: 000, 0.00, "C"00-00."""

import re

_TOKEN = re.compile(r'"[^"]*"|\\.|.', re.DOTALL)
_PLAIN = frozenset("0#.-/ ():+")


def as_shown(number: float, form: str) -> str | None:
    """Return None under any other format, such as General, a percentage or an amount."""
    tokens = _TOKEN.findall(form)
    point = tokens.index(".") if "." in tokens else len(tokens)
    places, after = [at for at in range(point) if tokens[at] in ("0", "#")], tokens[point + 1 :]
    if not 0 <= number < 1e15 or not places or "." in after or "#" in after:
        return None
    if any(len(token) == 1 and token not in _PLAIN for token in tokens):
        return None
    whole, _, decimals = f"{number:.{after.count('0')}f}".partition(".")
    digits, fraction = whole.lstrip("0"), iter(decimals)
    shown = [token.strip('"').removeprefix("\\") for token in tokens]
    for at in reversed(places):
        cut = 0 if at == places[0] else -1  # the first place takes all the digits that are left
        shown[at], digits = digits[cut:] or tokens[at].strip("#"), digits[:cut]
    for at in range(point, len(tokens)):
        shown[at] = next(fraction) if tokens[at] == "0" else shown[at]
    return "".join(shown)
