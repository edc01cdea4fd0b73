"""XML, JSON and text files: parsed within the limits, with errors that name the file."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, ParseError, SubElement, indent

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from ..errors import InputError
from .limits import MAX_XML_DEPTH, require_annotation_size, require_at_most


@contextmanager
def _reading(path: str, kind: str) -> Iterator[None]:
    try:
        require_annotation_size(path)
        yield
    except InputError:
        raise
    except DefusedXmlException:
        raise InputError(f"{path}: declares XML entities, which are not accepted. Remove its DOCTYPE.") from None
    except RecursionError:
        raise InputError(f"{path}: is nested too deeply to be an annotation file. Export it again.") from None
    except UnicodeError:
        raise InputError(f"{path}: is not UTF-8 text. Save it with the UTF-8 encoding.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path}: is not well-formed {kind} ({error}). Repair it, or export it again.") from None


def parse_xml(path: str) -> Element:
    """The root element, with tags in lower case and without namespaces."""
    depth = 0
    with _reading(path, "XML"), open(path, "rb") as stream:
        for event, element in iterparse(stream, events=("start", "end")):
            depth += 1 if event == "start" else -1
            require_at_most(path, depth, MAX_XML_DEPTH, "levels of nesting")
            element.tag = element.tag.rpartition("}")[2].lower()
    return element


def parse_json(path: str) -> Any:
    with _reading(path, "JSON"):
        return json.loads(Path(path).read_bytes())


def read_text(path: str) -> str:
    with _reading(path, "text"):
        return Path(path).read_text(encoding="utf-8-sig")


@contextmanager
def interpreting(source: str) -> Iterator[None]:
    """Turn a missing or mistyped field of a parsed document into a message that names `source`."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{source}: lacks the field {error}. Repair it, or export it again.") from None
    except (ValueError, TypeError, AttributeError, IndexError) as error:
        raise InputError(f"{source}: {error}. Repair it, or export it again.") from None


def unix_time(text: object) -> float | None:
    try:
        return datetime.fromisoformat(str(text).strip()).timestamp()
    except ValueError:
        return None


def add_fields(parent: Element, **fields: object) -> Element:
    for tag, value in fields.items():
        SubElement(parent, tag).text = str(value)
    return parent


def write_xml(path: Path, root: Element) -> None:
    indent(root)
    ElementTree(root).write(path, encoding="utf-8")
