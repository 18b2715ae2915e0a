"""The parameters that every classifier with an encoder has."""

from typing import Any

from mlf.config.options import ENCODING
from mlf.encoders.pretrained import locate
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
    locate(classifier.encoder)
    if classifier.device:
        from mlf.encoders.modules import device_of

        device_of(classifier.device)
    return {"encoder": classifier.encoder, "max_length": classifier.max_length}
