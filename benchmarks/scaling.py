"""`baod check`, the ledger and scoring at 25,000 images against 2,500: time, and each process's peak memory."""

import sys
from pathlib import Path

from common import measure_process, random_encoder, report, words, work_folder


def fill_ledger(folder, count):
    from baod_d2.budget import Box, Knowledge, Question
    from baod_d2.budget.ledger import POOL, Ledger
    from baod_d2.budget.questions import Answer
    from baod_d2.formats.records import Image

    def key(number):
        return f"{number * 2654435761 % 2**32:032x}"

    facts = Knowledge([Box("dog", 1, 2, 30, 40)] * 3, boxed={"dog"})
    with Ledger.creating(folder / "ledger.sqlite") as ledger:
        ledger.set("classes", ["dog"])
        ledger.add_images((Image(key(number), f"{folder}/{number}.jpg", 64, 48) for number in range(count)), POOL)
        for part in range(10):
            ledger.place_order([Question(key(number), "box", 34.5) for number in range(part, count, 40)], count * 34.5)
            for question in ledger.open_questions():
                ledger.record(Answer(question.image, "box", facts, 34.5, question.number, closes=True))
            assert len(ledger.knowledge(POOL)) * 34.5 == ledger.spent_seconds()


def score_pool(folder, count):
    """With a tiny backbone, so that what grows with the pool is not hidden behind the network's constant cost."""
    from baod_d2 import load_config
    from baod_d2.data.catalog import to_records
    from baod_d2.data.predictions import Predictions
    from baod_d2.engine.inference import build_detector, predict_by_key, prepare_features, save_predictions
    from baod_d2.formats.dataset import read_dataset
    from baod_d2.selection.orders import choose_questions

    small = {"BAOD.FEATURES.PATCHES": 12, "BAOD.FEATURES.CHANNELS": 16, "MODEL.RPN.POST_NMS_TOPK_TEST": 10}
    settings = random_encoder(folder) | small | {"MODEL.ROI_HEADS.NUM_CLASSES": 3, "BAOD.INFERENCE_BATCH": 32}
    cfg = load_config("baod.yaml", words(settings))
    records = to_records(read_dataset(folder / "shapes").images.values(), {}, ())

    def score(records):
        prepare_features(cfg, records)
        save_predictions(folder / "scores", predict_by_key(cfg, build_detector(cfg, ""), records, "Scoring"))
        return Predictions(folder / "scores").get_all(record["image_key"] for record in records)

    assert choose_questions(cfg, records, 0.05 * count * 34.5, score)


def main():
    from make_shapes import make_shapes

    root, figures = work_folder(__doc__), {"baod check": [], "ledger": [], "scoring": []}
    for count in (25_000, 2_500):
        folder = root / str(count)
        make_shapes(folder / "shapes", train=count, test=0, size=(64, 48))
        figures["baod check"].append(measure_process("-m", "baod_d2", "check", folder / "shapes", quiet=True))
        figures["ledger"].append(measure_process(__file__, "fill_ledger", folder, count))
        figures["scoring"].append(measure_process(__file__, "score_pool", folder, count))
    for what, (large, small) in figures.items():
        report(f"{what}, time", large[0], small[0], "s")
        report(f"{what}, peak memory", large[1], small[1], "MB")


if __name__ == "__main__":
    if len(sys.argv) == 4:
        {"fill_ledger": fill_ledger, "score_pool": score_pool}[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3]))
    else:
        main()
