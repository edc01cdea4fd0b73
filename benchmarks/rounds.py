"""Three rounds of OPT-US on VOC2007 from a cold cache, against one pass of stock R50-FPN over 250 images."""

from common import ROOT, measure_process, real_data, report, seconds, stock_config, stock_trainer, words, work_folder

STEPS = 20


def main():
    folder, splits = work_folder(__doc__), real_data("VOC2007/ImageSets/Main")
    settings = {
        "DATASETS.TRAIN": splits / "train.txt",
        "DATASETS.TEST": splits / "val1k.txt",
        "BAOD.CACHE.DIR": folder / "cache",
        "OUTPUT_DIR": folder / "opt_us",
    }
    ours, megabytes = measure_process(
        ROOT / "tools/train_baod.py", "--config-file", "paper/opt_us.yaml", *words(settings)
    )
    print(f"three rounds: {ours:.0f} s, peak {megabytes:.0f} MB", flush=True)

    from detectron2.utils.events import EventStorage

    size = {"INPUT.MIN_SIZE_TRAIN": 600, "INPUT.MAX_SIZE_TRAIN": 800, "SOLVER.IMS_PER_BATCH": 1, "MODEL.FPN.NORM": ""}
    trainer = stock_trainer(stock_config(splits / "train.txt", folder / "stock", size))
    with EventStorage():
        trainer.run_step()
        pass_seconds = seconds(lambda: [trainer.run_step() for _ in range(STEPS)]) / STEPS * 250
    report("three rounds, against one stock pass", ours, pass_seconds, "s")


if __name__ == "__main__":
    main()
