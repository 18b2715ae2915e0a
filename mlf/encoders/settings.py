"""The parameters that every classifier with an encoder has."""

from typing import Any

from mlf.config.options import ENCODING
from mlf.encoders.source import pretrained
from mlf.errors import InputError

MAX_LENGTH = 32_768  # tokens read of a text by default: some fifty pages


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
    windows = pretrained(classifier.encoder).network.windows  # so that its faults show early
    assert windows
    length = classifier.max_length or MAX_LENGTH
    if length <= windows.n_first + windows.n_last:
        raise InputError(
            f"its prompt leaves no room for a text in {length} tokens", classifier.encoder
        )
    if classifier.device:
        from mlf.encoders.devices import device_of

        device_of(classifier.device)
    return {"encoder": classifier.encoder, "max_length": length}
