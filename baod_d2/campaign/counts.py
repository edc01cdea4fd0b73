"""A table of the objects in each of a campaign's images: people's counts where they have boxed, else the model's."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

from ..budget.ledger import EVALUATION, POOL
from ..detector import Detector
from ..formats.annotations.export_names import ExportNames
from ..formats.records import folded
from ..formats.tables import writing_csv
from .filling_in import complete
from .image_files import locate_images
from .label_export import imported_classes
from .store import Store

_IMAGE, _COUNTED_BY = "image", "counted_by"


def write_counts(source: Path, path: Path, detector: Detector | None = None) -> tuple[Counter[str], list[str]]:
    """Write the counts of the boxes that `export --all` gives.

    A cell is empty where neither people nor the model can tell how many there are. Returns the number of rows for each
    value of `counted_by`, and warnings.
    """
    with Store.open(source) as store:
        located = locate_images(store)
        with store.ledger.snapshot():
            classes, known = store.classes, store.ledger.knowledge(POOL) | store.ledger.knowledge(EVALUATION)
            imported = imported_classes(store)
        completed = complete(store, located, known, classes, detector=detector)

    def counted_by(key: str) -> str:
        if key not in completed.filled_keys and key not in imported:
            return "people"
        answered = known.get(key)
        has_peoples_part = answered and (key not in imported or not answered.complete <= imported[key])
        return "both" if has_peoples_part else "model"

    names, rows = ExportNames(located.readable.values(), copies=False, home=source), Counter[str]()
    headings = (f"{name} (count)" if folded(name) in (_IMAGE, _COUNTED_BY) else name for name in classes)
    # Without a byte order mark, Excel reads the names in the computer's own code page.
    with writing_csv(path, (_IMAGE, *headings, _COUNTED_BY), "utf-8-sig") as add_row:
        for image in sorted(located.readable.values(), key=names.original):
            label = completed.labels[image.key]
            counts = Counter(box.name for box in label.boxes or ())
            cells = (counts[name] if name in (label.covers or ()) else None for name in classes)
            add_row((names.original(image), *cells, counted_by(image.key)))
            rows[counted_by(image.key)] += 1
    return rows, [*located.warnings, *completed.warnings]
