"""Resolves model weights from a configured path, the cache directory or a download."""

import logging
import shutil
import urllib.request
from http.client import HTTPException
from pathlib import Path

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.files import write_atomically

log = logging.getLogger(__name__)

DOWNLOAD_TIMEOUT_SECONDS = 10  # per socket operation


def resolve_hub_model(
    repo_id: str,
    cache_directory: Path,
    *,
    configured_path: str,
    setting_name: str,
    weights_filename: str = "model.safetensors",
) -> Path:
    """Return `configured_path` if set, otherwise the cached directory of Hugging Face `repo_id`.

    Only a cache miss makes a network request. Raises UserError, naming `setting_name`, if the path
    is not a model directory or the download fails.
    """
    if configured_path:
        model_directory = Path(configured_path).expanduser()
        if not (model_directory / "config.json").is_file():
            raise UserError(
                f"{setting_name}: {model_directory} is not a model directory (no config.json)"
            )
        return model_directory
    model_directory = cache_directory / repo_id.replace("/", "--")
    completion_marker = model_directory / ".complete"
    if not completion_marker.exists():
        from huggingface_hub import snapshot_download

        log.info("downloading %s to %s", repo_id, model_directory)
        try:
            patterns = ["*.json", "*.txt", "*.model", weights_filename]
            snapshot_download(
                repo_id,
                local_dir=model_directory,
                cache_dir=cache_directory,
                allow_patterns=patterns,
            )
            # Offline, snapshot_download returns an incomplete directory without an error.
            (model_directory / weights_filename).stat()
        except Exception as error:  # huggingface_hub propagates its HTTP library's exceptions
            raise _create_download_error(
                f"https://huggingface.co/{repo_id}", setting_name, error
            ) from error
        completion_marker.touch()
    return model_directory


def resolve_release_file(
    url: str, cache_directory: Path, *, configured_path: str, setting_name: str
) -> Path:
    """Return `configured_path` if set, otherwise the cached file of `url`, downloaded if missing.

    Raises UserError, naming `setting_name`, if the path is not a file or the download fails.
    """
    path = (
        Path(configured_path).expanduser()
        if configured_path
        else cache_directory / url.rpartition("/")[2]
    )
    if configured_path and not path.is_file():
        raise UserError(f"{setting_name}: no such file: {path}")
    if not path.exists():
        try:
            with (
                urllib.request.urlopen(url, timeout=DOWNLOAD_TIMEOUT_SECONDS) as response,
                write_atomically(path) as temporary_path,
            ):
                log.info("downloading %s to %s", url, path)
                with temporary_path.open("wb") as file:
                    shutil.copyfileobj(response, file)
                if response.length:
                    raise OSError(f"incomplete download: {response.length} bytes missing")
        except (OSError, HTTPException) as error:
            raise _create_download_error(url, setting_name, error) from error
    return path


def _create_download_error(url: str, setting_name: str, error: Exception) -> UserError:
    cause = (str(error) or repr(error)).splitlines()[0]
    return UserError(
        f"cannot download {url} ({cause}); download it manually and set {setting_name}"
    )
