"""Fetching a model's files from the Hugging Face Hub, or finding them in its cache."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from mlf.errors import InputError
from mlf.system.progress import bar_settings


@cache
def download(name: str, files: tuple[str, ...]) -> Path:
    """Return the model's folder in the cache. Without the Hub, some of the `files` may lack."""
    from huggingface_hub import errors, snapshot_download
    from huggingface_hub.utils import tqdm

    class Bar(tqdm):
        def __init__(self, *arguments: Any, **given: Any) -> None:
            super().__init__(*arguments, **given | bar_settings())

    # A star matches slashes too, so it must be kept from the folders of other formats.
    ignored = None if "/" in files[0] else "*/*"
    patterns = {"allow_patterns": list(files), "ignore_patterns": ignored}
    repository, _, revision = name.partition("@")
    try:
        with _quiet():
            found = snapshot_download(
                repository, revision=revision or None, **patterns, tqdm_class=Bar
            )
        return Path(found)
    except errors.HFValidationError:
        raise InputError("no such folder, nor a name on the Hugging Face Hub", name) from None
    except errors.GatedRepoError:
        cause = "is gated: ask for access on its page of the Hugging Face Hub, and set HF_TOKEN"
        raise InputError(cause, name) from None
    except errors.RevisionNotFoundError:
        raise InputError("the Hugging Face Hub has no such revision of it", name) from None
    except errors.RepositoryNotFoundError:
        cause = "no such folder, and the Hugging Face Hub offers no model of this name"
        raise InputError(cause, name) from None
    except errors.LocalEntryNotFoundError as error:
        if incomplete := getattr(error, "snapshot_path", None):
            return Path(incomplete)
        status = _status(error)
        answer = f"refuses it (HTTP {status})" if status else "cannot be reached"
        raise InputError(f"no such folder, and the Hugging Face Hub {answer}", name) from None
    except Exception as error:  # the HTTP client's errors share no base with the Hub's
        raise InputError(f"the download failed ({first_line(error)})", name) from None


@cache
def require_settled(name: str, folder: Path, files: tuple[str, ...]) -> None:
    """Require that each of the `files` is in the cache's `folder`, or known not to exist.

    Another program may have filled the cache with only the files that it needs.
    """
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    repository, commit = name.partition("@")[0], folder.name
    for file in files:
        if try_to_load_from_cache(repository, file, revision=commit) is not None:
            continue
        try:
            with _quiet():
                hf_hub_download(repository, file, revision=commit)
        except errors.RemoteEntryNotFoundError:  # which the cache now remembers
            continue
        except Exception as error:  # the HTTP client's errors share no base with the Hub's
            if _status(error) in (403, 404):  # as mirrors of the Hub say it
                continue
            cause = f"the cache lacks its {file}, and the Hugging Face Hub cannot be reached"
            advice = f"connect once or, if it has no such file, name its folder {folder}"
            raise InputError(f"{cause}; {advice}", name) from None


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:160]


def _status(error: Exception) -> int | None:
    """Return the status of the HTTP response behind an error, if there was one."""
    response = getattr(error, "response", getattr(error.__cause__, "response", None))
    return getattr(response, "status_code", None)


@contextmanager
def _quiet() -> Iterator[None]:
    their_log = logging.getLogger("huggingface_hub")
    level = their_log.level
    their_log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        their_log.setLevel(level)
