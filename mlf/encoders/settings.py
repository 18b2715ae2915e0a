"""The parameters that every classifier with an encoder has."""

from functools import cache
from typing import Any

from mlf.config.options import ENCODING
from mlf.encoders.network import Network
from mlf.encoders.pretrained import locate, read_tokenizer
from mlf.errors import InputError


def check_encoding(classifier: Any) -> None:
    """Refuse those that would have no effect."""
    given = [option for option in ENCODING if getattr(classifier, option.name) is not None]
    if given and classifier.encoder is None:
        raise InputError(f"{given[0].name} has no effect without an encoder")
    if classifier.epochs and classifier.fine_tune is False:
        raise InputError("epochs has no effect without fine-tuning")


def token_settings(classifier: Any) -> dict[str, Any]:
    """Return the settings of the tokens' block, once the encoder and the device prove usable."""
    classifier.check_settings()
    if classifier.encoder is None:
        return {}
    name, files = classifier.encoder, sorted(locate(classifier.encoder).glob("*.*"))
    version = tuple((file.resolve(), file.stat().st_mtime_ns) for file in files)
    length, limit = _lengths(name, version)
    if (classifier.max_length or 0) > limit:
        raise InputError(f"reads at most {limit} tokens of a text", name)
    if classifier.device:
        from mlf.encoders.modules import device_of

        device_of(classifier.device)
    return {"encoder": name, "max_length": classifier.max_length or length}


@cache
def _lengths(name: str, version: Any) -> tuple[int, int]:
    """Read the whole encoder, once for each `version` of its files, so that faults show early."""
    Network.pretrained(name, None)
    tokenizing = read_tokenizer(name)
    return tokenizing.length, tokenizing.limit
