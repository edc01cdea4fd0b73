"""XML, JSON and text files: parsed within the limits, with errors that name the file."""

from __future__ import annotations

import codecs
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import Element, ParseError, SubElement, indent, tostring

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from ..errors import InputError
from ..files import replacing
from .limits import MAX_XML_DEPTH, MAX_YAML_BYTES, require_annotation_size, require_at_most
from .records import readable

_DECLARED_ENCODING = re.compile(rb"<\?xml[^>]*encoding\s*=\s*[\"'](?!utf)([\w.-]+)", re.IGNORECASE)
_NOT_IN_XML = re.compile("[\\x00-\\x08\\x0b\\x0c\\x0e-\\x1f]")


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
    except UnicodeError as error:
        expected = getattr(error, "encoding", "utf-8").upper()
        raise InputError(f"{path}: is not {expected} text. Save it with the UTF-8 encoding.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path}: is not well-formed {kind} ({error}). Repair it, or export it again.") from None


def first_bytes(path: str, count: int) -> bytes:
    with _reading(path, "text"), open(path, "rb") as stream:
        return stream.read(count)


def _xml_encoding(path: str) -> str:
    """Python's XML parser cannot decode most encodings of more than a byte, such as GBK, so it is given text."""
    start = first_bytes(path, 200)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    declared = _DECLARED_ENCODING.match(start)
    return declared[1].decode() if declared else "utf-8-sig"


def parse_xml(path: str) -> Element:
    """The root element, with tags in lower case and without namespaces."""
    depth = 0
    with _reading(path, "XML"), open(path, encoding=_xml_encoding(path)) as stream:
        for event, element in iterparse(stream, events=("start", "end")):
            depth += 1 if event == "start" else -1
            require_at_most(path, depth, MAX_XML_DEPTH, "levels of nesting")
            element.tag = element.tag.rpartition("}")[2].lower()
    return element


def parse_json(path: str) -> Any:
    with _reading(path, "JSON"):
        return json.loads(Path(path).read_bytes())


def parse_yaml(path: str) -> Any:
    """Every value is text, so that a class called `no` or `1.0` stays what it is."""
    import yaml

    with _reading(path, "YAML"):
        require_at_most(path, os.path.getsize(path), MAX_YAML_BYTES, "bytes")
        text, depth = read_text(path), 0
        try:
            for event in yaml.parse(text, yaml.BaseLoader):
                depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
                require_at_most(path, depth, MAX_XML_DEPTH, "levels of nesting")
            return yaml.load(text, yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise ValueError(" ".join(str(error).split())) from None


def read_text(path: str) -> str:
    with _reading(path, "text"):
        return Path(path).read_text(encoding="utf-8-sig")


def read_lines(path: str) -> Iterator[str]:
    with _reading(path, "text"), open(path, encoding="utf-8-sig") as stream:
        yield from stream


def has_more_lines(path: str, limit: int) -> bool:
    """Return whether a text file has more than `limit` line ends, without decoding it."""
    feeds = returns = 0
    with _reading(path, "text"), open(path, "rb") as stream:
        while max(feeds, returns) <= limit and (block := stream.read(2**20)):
            feeds += block.count(b"\n")
            returns += block.count(b"\r")
    return max(feeds, returns) > limit


@contextmanager
def interpreting(source: str) -> Iterator[None]:
    """Turn a missing or mistyped field of a parsed document into a message that names `source`."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{source}: lacks the field {error}. Repair it, or export it again.") from None
    except (ValueError, TypeError, AttributeError, IndexError, OverflowError) as error:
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
    path.write_text(_NOT_IN_XML.sub(" ", readable(tostring(root, encoding="unicode"))), encoding="utf-8", newline="")


@contextmanager
def json_list_in(stream: IO[str]) -> Iterator[Callable[[Any], None]]:
    """Yield a function that appends a value to a JSON list, which is written to `stream` as it grows."""
    separator = ""

    def append(value: Any) -> None:
        nonlocal separator
        stream.write(separator + readable(json.dumps(value, ensure_ascii=False, allow_nan=False)))
        separator = ", "

    stream.write("[")
    yield append
    stream.write("]")


@contextmanager
def writing_json_list(path: Path) -> Iterator[Callable[[Any], None]]:
    """Yield a function that appends a value to a JSON file, which appears once the block succeeds."""
    with replacing(path) as partial, partial.open("w", encoding="utf-8") as stream, json_list_in(stream) as append:
        yield append
