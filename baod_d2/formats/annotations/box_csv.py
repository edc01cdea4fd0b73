"""Boxes in a spreadsheet, one a row, as TensorFlow's tutorials, Roboflow, makesense.ai and Open Images write them."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from ...errors import InputError
from ..documents import interpreting
from ..limits import MAX_CLASSES, MAX_IMAGES, require_at_most
from ..records import NO_OBJECTS, SCORED, Box, Entry, Label, Problems, clean_name, folded, mark_of, with_score
from ..tables import IMAGE_HEADINGS, Rows, column_of, filled_rows, heading, number_in, rows_without_header
from .geometry import scale_if_in_fractions
from .voc import stated_size

# Headings are compared without spaces, and without "bbox" or "box" before them.
_CORNERS = ("xmin ymin xmax ymax", "x0 y0 x1 y1", "x1 y1 x2 y2", "xtl ytl xbr ybr", "left top right bottom")
_CENTRES = ("xcenter ycenter", "centerx centery", "xcentre ycentre", "cx cy")
_TOP_LEFTS = ("xmin ymin", "left top", "x y")
_FORMS = (
    *_CORNERS,
    *(f"{point} {size}" for point in (*_CENTRES, *_TOP_LEFTS) for size in ("width height", "w h")),
)
# These hold boxes too, in ways that their headings do not settle.
_OTHER_FORMS = {"xmin", "xmax", "bbox", "bboxes", "regionshapeattributes"}
_UNCLEAR = ("x3", "y3", "angle", "rotation")
_CLASS_HEADINGS = ({"class name", "classname", "label name", "labelname", "category name"}, {"class"}, {"label"})
_OTHER_CLASS_HEADINGS = ({"category"}, {"classes", "labels", "tag", "tags"}, {"name"}, {"class id", "category id"})
_SCORE_HEADINGS = {"score", "confidence", "conf", "probability", "prob", "confidence score"}
_NAMES_TABLE = re.compile(r"(?!\.).*class-descriptions.*\.csv", re.IGNORECASE)
_ONE = re.compile(r"1([.,]0*)?")
_ADVICE = "Head its columns image, class, xmin, ymin, xmax and ymax."


def _short(cell: str) -> str:
    return re.sub(r"^b?box (?=\w)", "", heading(cell).replace("-", " ")).replace(" ", "")


def _form(shorts: set[str]) -> str | None:
    return next((form for form in _FORMS if shorts >= set(form.split())), None)


def is_box_table(headings: set[str]) -> bool:
    shorts = set(map(_short, headings))
    return bool(_form(shorts) or shorts & _OTHER_FORMS)


def _open_images_names(source: str) -> dict[str, str]:
    """Return the names of ids such as `/m/01yrx`, from the tables of them that lie beside the boxes."""
    names = {}
    for path in sorted(Path(source).parent.iterdir()):
        if _NAMES_TABLE.fullmatch(path.name):
            # Some versions have no header, so the id is known by its form.
            for row in rows_without_header(str(path)):
                ids, texts = (
                    [cell for cell in row if cell and cell.startswith("/") == is_id] for is_id in (True, False)
                )
                if ids and texts:
                    names[ids[0]] = clean_name(texts[0])
    return names


class _Columns:
    def __init__(self, header: list[str], source: str) -> None:
        def first_of(*choices: set[str]) -> int | None:
            found = (column_of(header, headings, source) for headings in choices)
            return next((column for column in found if column is not None), None)

        def named(field: str) -> int | None:
            """With both `bbox_width` and `width`, the second is the image's."""
            spellings = sorted({heading(cell) for cell in header if _short(cell) == field}, key=len, reverse=True)
            return first_of(*({spelling} for spelling in spellings))

        form = _form(set(map(_short, header)))
        image = first_of(IMAGE_HEADINGS, {"image id", "imageid"})
        name = first_of(*_CLASS_HEADINGS, *_OTHER_CLASS_HEADINGS)
        if form is None or image is None or name is None:
            lacking = "their four sides" if form is None else "their image" if image is None else "their class"
            raise InputError(
                f"{source}: holds boxes, but its header does not say which columns give {lacking}. {_ADVICE}"
            )
        self.header, self.form, self.image, self.name = header, form, image, name
        self.sides = [column for field in form.split() if (column := named(field)) is not None]
        self.unclear = [column for field in _UNCLEAR if (column := named(field)) is not None]
        self.scores = [column for column, cell in enumerate(header) if heading(cell) in _SCORE_HEADINGS]
        self.group = named("isgroupof")
        self.is_open_images = {"imageid", "labelname"} <= set(map(_short, header))
        self.class_names = _open_images_names(source) if self.is_open_images else {}
        self.annotator = first_of({"annotator"})
        size = (first_of({f"image {side}", f"img {side}"}, {side}) for side in ("width", "height"))
        self.size = [column for column in size if column is not None and column not in self.sides]

    def box(self, cells: list[str]) -> Box | None:
        """`None` for a row that only names its image."""
        name = clean_name(cells[self.name])
        if not any(cells[column] for column in self.sides) and (not name or mark_of(name)):
            return None
        if any(cells[len(self.header) :]):
            raise ValueError("has more cells than the header. Put a name with a comma in quotation marks")
        if not name:
            raise ValueError("names no class")
        if any(number_in(cells[column] or "0", self.header[column]) for column in self.unclear):
            raise ValueError("holds a turned box, whose convention a table does not state. Use YOLO's oriented boxes")
        x, y, third, fourth = (number_in(cells[column], self.header[column]) for column in self.sides)
        if self.form.startswith(_CENTRES):
            x, y = x - third / 2, y - fourth / 2
        far = (third, fourth) if self.form in _CORNERS else (x + third, y + fourth)
        box = Box(self.class_names.get(name, name), 0, 0, 0, 0).moved(x, y, *far)
        if self.group is not None and _ONE.fullmatch(cells[self.group]):
            box = replace(box, crowd=True)
        score = next((cells[column] for column in self.scores if cells[column]), None)
        # Open Images gives a confidence of 1 to every box that a person drew.
        return box if score is None or (self.is_open_images and _ONE.fullmatch(score)) else with_score(box, score)


def read_box_csv(header: list[str], rows: Rows, source: str, problems: Problems) -> list[Entry]:
    columns = _Columns(header, source)
    entries: dict[str, Entry] = {}
    boxes: dict[str, list[Box]] = {}
    classes = set()
    for row, cells in filled_rows(header, rows, source):
        with problems.collecting(), interpreting(f"{source}: row {row}"):
            if not (name := cells[columns.image]):
                raise ValueError("names no image")
            entry = entries.setdefault(name, Entry(source, name, None))
            if box := columns.box(cells):
                boxes.setdefault(name, []).append(box)
                classes.add(folded(box.name))
            elif mark_of(cells[columns.name]) == NO_OBJECTS:
                entry.confirmed = True
            if len(columns.size) == 2:
                entry.size = entry.size or stated_size(*(cells[column] for column in columns.size))
            if box and box.by_model:
                entry.model_labelled = SCORED
            if columns.annotator is not None:
                entry.annotator = cells[columns.annotator] or entry.annotator
        require_at_most(source, len(entries), MAX_IMAGES, "images")
        require_at_most(source, len(classes), MAX_CLASSES, "classes")
    for name, entry in entries.items():
        listed = boxes.get(name, [])
        entry.label = Label.boxed(listed) if listed or entry.confirmed else None
        if listed and entry.confirmed:
            entry.withheld = f"it is marked {NO_OBJECTS}, yet has objects"
    scale_if_in_fractions(entries.values())
    return list(entries.values())
