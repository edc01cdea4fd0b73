"""Making the files of the page's downloads. All but people's own labels are made in a worker."""

from __future__ import annotations

import io
import os
import re
import tempfile
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from ... import terminal
from ...campaign.counts import write_counts
from ...campaign.export import boxed_for_scoring
from ...campaign.label_export import export_labels
from ...detector import Detector
from ...detector.detector import export_model
from ...files import read_json
from ...settings.encoders import MODEL_KEY

PACKING = "Packing"
# The folders of an absolute path, as far as they have no spaces.
_FOLDERS = re.compile(r"""(?<![^\s('"`])/(?:[^\s/]+/)+""")
_COMPRESSED_ALREADY = (".jpg", ".jpeg", ".png", ".onnx")


@dataclass(frozen=True)
class Made:
    """What a download holds, in a sentence or two, and what its user must know."""

    summary: str
    warnings: list[str] = field(default_factory=list)


def without_paths(message: str, folders: Iterable[str | Path]) -> str:
    """Return a message in which files have their bare names. `folders` are those that it is likely to mention."""
    for folder in sorted({str(folder) for folder in folders if len(Path(folder).parts) > 1}, key=len, reverse=True):
        message = message.replace(f"{folder}/", "").replace(folder, os.path.basename(folder))
    return _FOLDERS.sub("", message)


def _pack(root: Path, target: Path) -> None:
    files = sorted(root.rglob("*"))
    with zipfile.ZipFile(target, "w") as archive, terminal.progress(PACKING, len(files)) as advance:
        for path in files:
            method = zipfile.ZIP_STORED if path.suffix.lower() in _COMPRESSED_ALREADY else zipfile.ZIP_DEFLATED
            archive.write(path, path.relative_to(root), method)
            advance(1)


def labels(
    campaign: Path, kind: str, all_images: bool, with_images: bool, detector: Detector | None, target: Path
) -> Made:
    """Write a zip of people's labels or, with `all_images`, of the whole pool's."""
    with tempfile.TemporaryDirectory(dir=target.parent) as work:
        written = export_labels(
            campaign, kind, Path(work, "labels"), all_images=all_images, labels_only=not with_images, detector=detector
        )
        _pack(written.folder, target)
    summary = f"{written.images:,} images with {written.boxes:,} boxes."
    if filled := written.filled_in:
        summary += f" The model labelled {filled.images:,} of them, with {sum(filled.boxes.values()):,} marked boxes."
    return Made(summary, written.warnings)


def counts(campaign: Path, detector: Detector | None, target: Path) -> Made:
    """Write the table of counts."""
    rows, warnings = write_counts(campaign, target, detector)
    names = {"people": "people", "model": "the model", "both": "both"}
    parts = ", ".join(f"{rows[who]:,} by {name}" for who, name in names.items() if rows[who])
    return Made(f"{rows.total():,} images, counted: {parts}.", warnings)


def _about_small(comparison: dict[str, Any]) -> str:
    whole, small = comparison["whole"], comparison["small"]
    summary = (
        f"The model has {small['megabytes']:.0f} MB in place of {whole['megabytes']:.0f} MB, and ran "
        f"{whole['seconds'] / small['seconds']:.1f} times as fast on the server."
    )
    if whole["map"] is None or small["map"] is None:
        return summary
    kind = "training" if comparison["trained_on_them"] else "boxed"
    difference = small["map"] - whole["map"]
    return f"{summary} On {comparison['boxed_images']} {kind} images its mAP differs by {difference:+.1f}."


def onnx(campaign: Path, small: bool, detector: Detector, target: Path) -> Made:
    """Write a zip of the ONNX export."""
    with tempfile.TemporaryDirectory(dir=target.parent) as work:
        boxed, trained_on = boxed_for_scoring(campaign) if small else ([], False)
        folder = export_model(detector, "onnx", Path(work, "model"), small, None, boxed, trained_on)
        _pack(folder, target)
        if small:
            return Made(_about_small(read_json(folder / "quantisation.json")))
    return Made("The zip holds model.onnx, its classes and thresholds, and a README with an example.")


def _settings_without_paths(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _settings_without_paths(one, f"{key}.{name}".lstrip(".")) for name, one in value.items()}
    if isinstance(value, list):
        return [_settings_without_paths(one, key) for one in value]
    # An encoder that was given as a folder can be found in no other way.
    return "" if isinstance(value, str) and os.path.isabs(value) and key != MODEL_KEY else value


def weights(detector: Detector, target: Path) -> Made:
    """Write a detector's own file, with its config inside, but without the folders that training used."""
    import torch

    content = torch.load(io.BytesIO(detector._weights), map_location="cpu", weights_only=True)
    content["baod"]["config"] = yaml.safe_dump(_settings_without_paths(yaml.safe_load(detector._config)))
    with target.open("wb") as stream:
        torch.save(content, stream)
    return Made("`baod predict` and `baod_d2.Detector.load` take this file.")
