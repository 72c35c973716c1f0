"""Fetching a checkpoint from the Hugging Face Hub, into a folder for each commit.

The library's own downloads wait without limit for a repository's listing, and retry a
silent server for minutes. So we make the requests through its session, each with a timeout.
"""

import logging
import re
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import quote
from uuid import uuid4

from baselines.errors import InputError
from data_gen.io.storage import checksum, replacing
from dpt.model.folder import RECORD, RECORDS, file_checksums

SCHEME = "hf://"
FORM = f"{SCHEME}owner/name@revision"
REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
COMMIT = re.compile(r"[0-9a-f]{40}")
# How long the Hub may stay silent, in seconds.
TIMEOUT = 20


class Address(NamedTuple):
    repository: str
    # A branch, a tag or a commit.
    revision: str

    @classmethod
    def parse(cls, text: str) -> Self:
        repository, at, revision = text[len(SCHEME) :].partition("@")
        if not REPOSITORY.fullmatch(repository) or (at and not re.fullmatch(r"\S+", revision)):
            raise InputError(f"{text} must have the form {FORM}, where @revision is optional")
        return cls(repository, revision or "main")


def is_address(given: object) -> bool:
    return isinstance(given, str) and given.lower().startswith(SCHEME)


def download(text: str) -> Path:
    """Return the checkpoint's folder. Its record is read before any weights are fetched."""
    address = Address.parse(text)
    try:
        return _download(address)
    except InputError as error:
        raise InputError(f"{text} is not a checkpoint: {error}") from None
    # The HTTP client, and so the class of its errors, changes with the library's version.
    except Exception as error:
        raise InputError(f"{text} could not be downloaded: {_cause(error)}") from error


def _download(address: Address) -> Path:
    from huggingface_hub import cached_assets_path, constants

    cache = cached_assets_path("dpt", address.repository, assets_dir=constants.HF_ASSETS_CACHE)
    # It names the commit at which this revision was last downloaded.
    latest = cache / f"{quote(address.revision, safe='')}.commit"
    known = latest.read_text(errors="replace") if latest.exists() else ""
    if not COMMIT.fullmatch(known):
        known = ""
    if known == address.revision and (name := _record_in(cache / known)):
        commit = known
    else:
        try:
            name, commit = _find_record(address)
        except Exception as error:
            name = _record_in(cache / known) if known else None
            if name is None or not _is_out_of_reach(error):
                raise
            commit = known
            logging.getLogger("dpt").warning(
                "The Hub is out of reach, so %s is used as downloaded, at %s.",
                address.repository,
                commit[:7],
            )

    folder = cache / commit
    folder.mkdir(exist_ok=True)
    pinned = address._replace(revision=commit)
    if _record_in(folder) != name:
        _fetch(pinned, folder / name)
    for file, expected in file_checksums(folder / name).items():
        if not (folder / file).exists() or checksum(folder / file) != expected:
            _fetch(pinned, folder / file)
            if checksum(folder / file) != expected:
                raise InputError(f"its {file} is not the one that its {name} describes")
    if known != commit:
        with replacing(latest, uuid4().hex) as partial:
            partial.write_text(commit)
    return folder


def _record_in(folder: Path) -> str | None:
    """Name the record that was downloaded before, if it can still be read."""
    for name in RECORDS:
        try:
            file_checksums(folder / name)
        except InputError:
            continue
        return name
    return None


def _find_record(address: Address) -> tuple[str, str]:
    """Return the name of the repository's record, and the commit that the revision is at."""
    from huggingface_hub import get_hf_file_metadata
    from huggingface_hub.errors import EntryNotFoundError

    for name in RECORDS:
        try:
            commit = get_hf_file_metadata(_url(address, name), timeout=TIMEOUT).commit_hash
        except EntryNotFoundError:
            continue
        if not commit or not COMMIT.fullmatch(commit):
            raise ConnectionError("what answered is not the Hub, since it named no commit")
        return name, commit
    raise InputError(f"it has no {RECORD}")


def _fetch(address: Address, path: Path) -> None:
    from huggingface_hub import get_session
    from huggingface_hub.utils import build_hf_headers, hf_raise_for_status

    request = get_session().stream(
        "GET",
        _url(address, path.name),
        headers=build_hf_headers(),
        timeout=TIMEOUT,
        follow_redirects=True,
    )
    with request as response:
        if response.status_code == 404:
            raise InputError(f"it has no {path.name}")
        hf_raise_for_status(response)
        # Several processes may want the same file at once.
        with replacing(path, uuid4().hex) as partial, partial.open("wb") as file:
            file.writelines(response.iter_bytes())


def _url(address: Address, file: str) -> str:
    from huggingface_hub import hf_hub_url

    return hf_hub_url(address.repository, file, revision=address.revision)


def _status(error: Exception) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _is_out_of_reach(error: Exception) -> bool:
    """Whether the Hub failed to answer, as opposed to answering no."""
    status = _status(error)
    return not isinstance(error, InputError) and (not status or status == 429 or status >= 500)


def _cause(error: Exception) -> str:
    from huggingface_hub.errors import OfflineModeIsEnabled, RevisionNotFoundError

    if isinstance(error, OfflineModeIsEnabled):
        return "HF_HUB_OFFLINE is set, and it has not been downloaded before"
    if isinstance(error, RevisionNotFoundError):
        return "the repository has no such branch, tag or commit"
    if _status(error) in (401, 403, 404):
        return "the Hub has no such repository, or it is private and needs `hf auth login`"
    if "Timeout" in type(error).__name__:
        return f"the Hub was silent for {TIMEOUT} seconds; try again"
    first_line = str(error).partition("\n")[0]
    return f"{first_line} ({type(error).__name__}); once that is put right, try again"
