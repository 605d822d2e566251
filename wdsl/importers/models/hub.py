"""Fetches a model's config and its tensors' headers from the Hugging Face hub, but never its weights."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging import ERROR
from pathlib import Path

from wdsl.base.errors import InputError
from wdsl.formats.files import safetensors
from wdsl.formats.files.checkpoints.config import OTHER_NAMES
from wdsl.formats.files.entry import Entry
from wdsl.importers.models.checkpoint import Headers
from wdsl.importers.text import plain

PREFIX = "hf://"
_NAME = re.compile(r"[A-Za-z0-9][\w.-]*/\w[\w.-]*", re.ASCII)
_SUFFIXES = (
    *(
        ".json",
        ".jsonl",
        ".safetensors",
        ".gguf",
        ".bin",
        ".pt",
        ".pth",
        ".onnx",
        ".npy",
        ".wl",
        ".yaml",
        ".yml",
    ),
    *(".log", ".txt", ".out", ".err", ".csv", ".tsv", ".md", ".sql", ".xlsx", ".gz", ".xz", ".zst", ".zip"),
)
_SECONDS = 30


def name_in(source: str | Path) -> str | None:
    """Gives the hub name that a text stands for. Whatever looks like a path on this machine is none."""
    if isinstance(source, Path):
        return None
    if source.startswith(PREFIX):
        return source.removeprefix(PREFIX)
    is_local = os.path.lexists(source.partition("/")[0]) or source.lower().endswith(_SUFFIXES)
    return source if _NAME.fullmatch(source) and not is_local else None


def snapshot(name: str) -> Path:
    """Downloads `config.json`, and gives the folder of the hub's cache that holds it."""
    from huggingface_hub import hf_hub_download

    with _explained():
        return Path(hf_hub_download(name, "config.json")).parent


def headers(name: str, folder: Path) -> Headers | None:
    """Gives None for a model that has no safetensors. A separate quantization config goes into `folder`."""
    from huggingface_hub import errors, get_safetensors_metadata, hf_hub_download

    with _explained():
        try:
            files = get_safetensors_metadata(name, timeout=_SECONDS).files_metadata
        except errors.NotASafetensorsRepoError:
            return None
        found = {
            file: {
                tensor: Entry(tuple(each.shape), safetensors.type_name_of(each.dtype), 0)
                for tensor, each in files[file].tensors.items()
            }
            for file in sorted(files)
        }
        if any(tensor.endswith((".qweight", ".weight_scale")) for each in found.values() for tensor in each):
            for other in OTHER_NAMES:
                with suppress(errors.RemoteEntryNotFoundError):
                    hf_hub_download(name, other)
    return Headers(folder, found)


@contextmanager
def _explained() -> Iterator[None]:
    from huggingface_hub import errors, logging
    from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

    verbosity = logging.get_verbosity()
    logging.set_verbosity(ERROR)
    try:
        with disable_progress_bars():
            yield
    except errors.GatedRepoError:
        raise InputError(
            "the model is gated; accept its terms on the hub, then run `hf auth login` or set HF_TOKEN"
        ) from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise InputError(
            "there is no such file here, and no such model on the hub; for a private one, run `hf auth login`"
        ) from None
    except errors.RemoteEntryNotFoundError as error:
        missing = plain(str(error.response.url).rpartition("/")[2])
        raise InputError(
            f"the hub has no {missing} for it; if it is a GGUF model, download a file and name that"
        ) from None
    except errors.SafetensorsParsingError as error:
        raise InputError(f"a header on the hub is damaged: {plain(str(error), 200)}") from None
    except Exception as error:  # The client passes on the errors of whichever HTTP library it uses.
        why = plain(str(error.__cause__ or error), 160)
        raise InputError(
            f"there is no such file here, and the hub cannot be reached or refuses ({why}); "
            "check the network, HF_ENDPOINT and HF_HUB_OFFLINE, or name a folder"
        ) from None
    finally:
        logging.set_verbosity(verbosity)
