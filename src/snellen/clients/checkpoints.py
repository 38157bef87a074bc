"""Transformers checkpoints, from a folder or from the Hugging Face Hub. Their code is never run."""

from __future__ import annotations

import hashlib
from pathlib import Path
from types import ModuleType
from typing import Any

from snellen.core.errors import InputError, bad_option, one_line, require, some
from snellen.formats.guard import will_read

NO_CODE = {"trust_remote_code": False}
WEIGHTS = (".safetensors", ".bin")


def checkpoint_digest(model: Path, extra: str) -> str:
    """The SHA-256 of a folder's weights and settings, or of the commit that a name stands for."""
    if not model.is_dir():
        hub = require("huggingface_hub", extra)
        require("huggingface_hub.utils", extra).disable_progress_bars()
        try:
            commit = Path(hub.hf_hub_download(model.as_posix(), "config.json")).parent.name
        except Exception as error:  # the hub's client raises many kinds
            problem = f"is no file or folder, and the hub does not give it ({one_line(error)})"
            fix = "check the path or the name; for a private model, log in with `hf auth login`"
            raise InputError(model, "", problem, fix, code="missing_file") from None
        return hashlib.sha256(commit.encode()).hexdigest()
    digest = hashlib.sha256()
    for path in sorted(model.iterdir()):
        if path.name.endswith((*WEIGHTS, "config.json")):
            will_read(path)
            with path.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()


def quiet_transformers(extra: str) -> ModuleType:
    """Import Transformers, without its notes and progress bars."""
    transformers = require("transformers", extra)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def choose_device(torch: ModuleType, name: str | None, flag: str = "--device") -> Any:
    """The device that was asked for, which must work; or else a GPU, if there is one."""
    if name in (None, "auto"):
        kinds = {"cuda": torch.cuda, "mps": torch.backends.mps}
        return torch.device(next((key for key, one in kinds.items() if one.is_available()), "cpu"))
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        fix = "give cpu, mps, cuda or cuda:N, with a build of torch that supports it"
        raise bad_option(flag, f"{name} cannot be used ({one_line(error)})", fix) from None
    return torch.device(name)


def load_weights(kind: Any, name: str, dtype: str | None, device: Any) -> Any:
    """Load a model of this class. Missing weights would be filled at random, so they raise."""
    model, report = kind.from_pretrained(name, dtype=dtype, output_loading_info=True, **NO_CODE)
    if report["missing_keys"]:
        raise ValueError(f"it lacks the weights {some(sorted(report['missing_keys']), 3)}")
    return model.to(device).eval()
