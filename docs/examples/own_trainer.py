"""BAOD's hooks and mapper in a DefaultTrainer of your own. Arguments: a boxed data set, then KEY VALUE settings."""

import sys

from detectron2.data import DatasetCatalog, MetadataCatalog, build_detection_train_loader
from detectron2.engine import DefaultTrainer

import baod_d2


class Trainer(DefaultTrainer):
    @classmethod
    def build_train_loader(cls, cfg):
        return build_detection_train_loader(cfg, mapper=baod_d2.PseudoLabelMapper(cfg, is_train=True))


def main(path, *settings):
    baod_d2.register_dataset("all", path)
    images, classes = DatasetCatalog.get("all"), MetadataCatalog.get("all").thing_classes

    # A third stays boxed, a third keeps only its tags, and a third is not annotated.
    boxed, tagged, unlabelled = images[0::3], images[1::3], images[2::3]
    for image in tagged:
        image["tags"] = sorted({annotation["category_id"] for annotation in image["annotations"]})
        image["annotations"] = []
    for image in unlabelled:
        del image["annotations"]
    DatasetCatalog.register("labelled", lambda: boxed + tagged)
    DatasetCatalog.register("to_choose_from", lambda: tagged + unlabelled)

    cfg = baod_d2.load_config("baod.yaml", ["SOLVER.MAX_ITER", 400, *settings])
    cfg.DATASETS.TRAIN, cfg.DATASETS.TEST = ("labelled",), ()
    cfg.MODEL.ROI_HEADS.NUM_CLASSES = len(classes)
    cfg.BAOD.ORDER.POOL, cfg.BAOD.ORDER.SECONDS = ("to_choose_from",), 120.0

    trainer = Trainer(cfg)
    hooks = (
        baod_d2.KernelHook,
        baod_d2.PixelStageHook,
        baod_d2.PresenceHook,
        baod_d2.PseudoLabelHook,
        baod_d2.HybridLossHook,
        baod_d2.BudgetAllocationHook,
    )
    trainer.register_hooks([hook(cfg) for hook in hooks])
    trainer.resume_or_load(resume=False)
    trainer.train()
    print(f"The next two minutes of annotation: {cfg.OUTPUT_DIR}/order.csv")


if __name__ == "__main__":
    main(*sys.argv[1:])
