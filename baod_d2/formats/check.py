"""`baod check`: what a path holds, and every problem with it. No label is kept in memory."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict
from typing import Any

from ..errors import InputError
from .annotations.scanning import scan
from .dataset import count_classes, open_images, with_doubts_noted
from .limits import MAX_FRAMES_DRAWN
from .listing import warn_of_partly_shown
from .records import Problems, folded, usual_spellings
from .video import inspect_video


def check(location: str) -> dict[str, Any]:
    problems = Problems()
    boxes: Counter[str] = Counter()
    tags: Counter[str] = Counter()
    # Whether each image has had a label, by the start of its key.
    labelled: dict[int, bool] = {}
    missing, paths = 0, set[str]()
    video_files: list[str] = []
    entries = with_doubts_noted(scan(location, problems, video_files), location, problems)
    for image, label in open_images(entries, problems):
        if image is None:
            missing += 1
        else:
            fingerprint = int(image.key[:15], 16)
            if fingerprint in labelled and image.path not in paths:
                problems.warnings.append(f"{image.path}: is the same image as an earlier one, and counts once")
            paths.add(image.path)
            if labelled.get(fingerprint):
                continue
            labelled[fingerprint] = label is not None
        if label:
            count_classes(label, tags if label.boxes is None else boxes, location)
    images = len(labelled) + missing
    warn_of_partly_shown(sorted(paths), problems)
    videos = []
    for path in video_files:
        with problems.collecting():
            videos.append(asdict(inspect_video(path)))
    if not images and not videos and not problems.errors:
        cause = f" ({problems.warnings[0]})" if problems.warnings else ""
        raise InputError(f"{location}: no images and no annotations were found{cause}. Check the path.")
    spellings = usual_spellings(boxes + tags)
    problems.warnings += [
        f"{location}: the class {name!r} is read as {usual!r}" for name, usual in spellings.items() if name != usual
    ]
    return {
        "images": images,
        "boxes": boxes.total(),
        "classes": _by_usual_spelling(boxes, spellings),
        "tags": _by_usual_spelling(tags, spellings),
        "videos": videos,
        "warnings": problems.errors + problems.warnings,
        "errors": len(problems.errors),
    }


def _by_usual_spelling(counts: Counter[str], spellings: dict[str, str]) -> dict[str, int]:
    totals: Counter[str] = Counter()
    for name, count in counts.items():
        totals[spellings[name]] += count
    return {name: totals[name] for name in sorted(totals, key=folded)}


def describe(summary: dict[str, Any]) -> str:
    lines = [f"{summary['images']} images, {summary['boxes']} boxes, {len(summary['classes'])} classes"]
    lines += [f"  {count:>7}  {name}" for name, count in summary["classes"].items()]
    lines += [f"  {count:>7}  {name} (tagged images)" for name, count in summary["tags"].items()]
    lines += [
        f"video: {video['path']}: {video['width']}x{video['height']}, {video['frames']:,} frames, "
        f"{video['seconds']:,.0f} s"
        for video in summary["videos"]
    ]
    if summary["videos"]:
        lines.append(f"A campaign's --images draws up to {MAX_FRAMES_DRAWN:,} distinct frames from each video.")
    lines += [
        f"{'error' if position < summary['errors'] else 'warning'}: {message}"
        for position, message in enumerate(summary["warnings"])
    ]
    return "\n".join(lines)
