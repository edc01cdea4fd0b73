"""Make large photos: 12-megapixel mosaics of boxed images, in a folder that `detector.py --sets` takes.

Five images lie along each side, so that no number of tiles matches their seams.
"""

import argparse
import json
import random
from pathlib import Path

import PIL.Image

import common  # noqa: F401  (puts the checkout on the path)

WIDTH, HEIGHT, ALONG = 4000, 3000, 5


def make_mosaics(source, count, folder):
    """Each image keeps its proportions, in a grey cell. Returns the COCO file."""
    from baod_d2.formats.dataset import read_dataset
    from baod_d2.formats.images.reading import read_upright

    if (listing := folder / "boxes.json").exists():
        return listing
    folder.mkdir(parents=True, exist_ok=True)
    data, images, boxes = read_dataset(source), [], []
    keys = random.Random(0).sample(sorted(data.labels), count * ALONG**2)
    for number in range(count):
        mosaic = PIL.Image.new("RGB", (WIDTH, HEIGHT), "grey")
        for cell, key in enumerate(keys[number::count]):
            picture = read_upright(data.images[key].path)
            scale = min(WIDTH / picture.width, HEIGHT / picture.height) / ALONG
            left, top = cell % ALONG * WIDTH // ALONG, cell // ALONG * HEIGHT // ALONG
            mosaic.paste(picture.resize([round(side * scale) for side in picture.size]), (left, top))
            for box in data.labels[key].boxes:
                x, y, width, height = (scale * value for value in (box.x0, box.y0, box.x1 - box.x0, box.y1 - box.y0))
                about = {
                    "image_id": number,
                    "category_id": data.classes.index(box.name),
                    "difficult": int(box.difficult),
                }
                boxes.append({"id": len(boxes), "bbox": [left + x, top + y, width, height], **about})
        mosaic.save(folder / f"{number}.jpg", quality=92)
        images.append({"id": number, "file_name": f"{number}.jpg", "width": WIDTH, "height": HEIGHT})
    classes = [{"id": number, "name": name} for number, name in enumerate(data.classes)]
    listing.write_text(json.dumps({"images": images, "annotations": boxes, "categories": classes}))
    return listing


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pool", help="boxed images, in any format")
    parser.add_argument("test")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mosaics", type=int, nargs=2, default=[10, 20], help="how many to train on, and to score")
    options = parser.parse_args()
    make_mosaics(options.pool, options.mosaics[0], options.folder / "train")
    make_mosaics(options.test, options.mosaics[1], options.folder / "test")


if __name__ == "__main__":
    main()
