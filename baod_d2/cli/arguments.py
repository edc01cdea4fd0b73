"""The commands' options. Each is named as the argument of the command's function in `commands.py`."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from typing import Any

from .. import __version__
from . import commands


def _add_config(command: argparse.ArgumentParser, default: str = "baod.yaml") -> None:
    command.add_argument("--config-file", default=default, metavar="FILE", help="a path, or such as paper/rs.yaml")
    command.add_argument("opts", nargs="*", metavar="KEY VALUE", help="config settings")


def _add_list(command: argparse.ArgumentParser, flag: str, metavar: str, summary: str, **options: Any) -> None:
    command.add_argument(flag, action="append", default=[], metavar=metavar, help=summary, **options)


def _add_processes(command: argparse.ArgumentParser) -> None:
    command.add_argument("--num-gpus", type=int, default=1, metavar="N", help="GPUs or, without any, processes")


def _add_encoder(command: argparse.ArgumentParser, default: str) -> None:
    command.add_argument("--encoder", metavar="NAME", help=f"small, base, or a model of Hugging Face or timm{default}")


def _add_final_fit(command: argparse.ArgumentParser, summary: str) -> None:
    command.add_argument("--final", action="store_true", help=summary)
    command.add_argument("--minutes", type=float, metavar="N", help="the most time that --final may take")


def _add_min_score(command: argparse.ArgumentParser) -> None:
    command.add_argument("--min-score", type=float, metavar="S", help="from 0 to 1 (the model's own for each class)")


def _add_goal(command: argparse.ArgumentParser) -> None:
    summary = "spend the budget on the best detector (at first), or on the fewest errors in all images' labels"
    command.add_argument("--goal", choices=("detector", "labels"), help=summary)


def _add_start_from(command: argparse.ArgumentParser) -> None:
    summary = "a model that suggests from the first image: BAOD's, a YOLO in ONNX, one of transformers, or predictions"
    command.add_argument("--start-from", metavar="MODEL", help=summary)


def _add_label_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("--accept-model-labels", action="store_true", help="take a model's boxes, marked as such")
    command.add_argument("--min-score", type=float, metavar="S", help="leave out a model's boxes below this (0.5)")
    _add_list(command, "--map", "OLD=NEW", "rename a class of these labels; OLD= ignores it", dest="class_map")


def _add_sources(command: argparse.ArgumentParser, images_required: bool) -> None:
    _add_list(command, "--images", "PATH", "a folder of images, or a video", required=images_required)
    _add_list(command, "--labels", "PATH", "boxes or tags that you have already; they cost nothing")
    _add_list(command, "--val", "PATH", "boxed images to evaluate on, never trained on")
    _add_label_options(command)
    command.add_argument("--covers", metavar="a,b|all", help="the classes that the labels looked for (those they name)")


def _add_campaign_commands(add: Callable[..., argparse.ArgumentParser]) -> None:
    def command(name: str, summary: str, run: object) -> argparse.ArgumentParser:
        subparser = add(name, summary, run)
        subparser.add_argument("folder", metavar="DIR", help="the campaign's folder")
        return subparser

    init = command("init", "start a campaign on a folder of images", commands.init)
    _add_sources(init, images_required=True)
    init.add_argument("--classes", required=True, metavar="a,b", help="the classes to detect")
    init.add_argument("--budget", required=True, help="time, such as 10h or 90m; or money, with --rate")
    init.add_argument("--rate", help="the cost of an hour of annotation")
    _add_start_from(init)
    _add_goal(init)
    _add_encoder(init, " (base on a GPU, else small)")
    _add_config(init)

    annotate = add("annotate", "answer questions in the browser, and download the results", commands.annotate)
    annotate.add_argument("folder", metavar="DIR", help="a campaign; or photos or a video, which get one beside them")
    annotate.add_argument("--port", type=int, metavar="N", help="8765, or the next that is free; 0 for any")
    annotate.add_argument("--host", metavar="H", help="share it on this address, such as 0.0.0.0, with a token")
    annotate.add_argument("--no-browser", dest="browser", action="store_false", help="only print the address")

    order = command("next", "train if there are new labels, and write the next order", commands.next_order)
    order.add_argument("--spend", help="time or money (a fifth of the budget)")
    order.add_argument("--to", choices=("cvat", "label-studio", "voc"), help="the tool (the last order's)")
    order.add_argument("--split", type=int, metavar="N", help="divide the order among N annotators")
    order.add_argument("--new", action="store_true", help="order more, although an order is open")
    order.add_argument("--no-suggestions", dest="suggest", action="store_false", help="leave out the model's boxes")
    order.add_argument("--no-training", dest="train", action="store_false", help="choose with the last model")
    _add_processes(order)

    ingest = command("ingest", "take in finished work", commands.ingest)
    ingest.add_argument("paths", nargs="*", metavar="PATH", help="exports (the orders' own folders, and the servers)")
    ingest.add_argument("--by", metavar="NAME", help="who did this work")
    ingest.add_argument("--took", metavar="TIME", help="how long this work took, such as 3h")
    ingest.add_argument("--force", action="store_true", help="take labels that look older than the ledger's")
    _add_label_options(ingest)

    status = command("status", "show the budget, the model's quality and the doubted labels", commands.status)
    status.add_argument("--json", dest="as_json", action="store_true", help="print JSON")

    _add_sources(command("add", "bring more images or labels, or find moved images", commands.add), False)

    change = command("set", "change the budget, the classes, the prices or other settings", commands.change)
    change.add_argument("--budget", help="the new total, what is spent included")
    change.add_argument("--rate", help="the cost of an hour of annotation")
    change.add_argument("--target", type=float, metavar="MAP", help="an mAP for `status` to forecast; 0 for none")
    change.add_argument("--classes", metavar="a,b", help="the whole new list; classes that it lacks are removed")
    _add_list(change, "--add-class", "NAME", "add a class", dest="added")
    _add_list(change, "--remove-class", "NAME", "remove a class, keeping its labels", dest="removed")
    _add_list(change, "--rename", "OLD=NEW", "rename a class, keeping its labels", dest="renames")
    _add_goal(change)
    _add_start_from(change)
    _add_list(change, "--map", "THEIRS=OURS", "pair a class of --start-from; THEIRS= ignores it", dest="class_map")
    _add_encoder(change, "")
    change.add_argument("opts", nargs="*", metavar="KEY VALUE", help="config settings, such as BAOD.COST.BOX 20")

    cancel = command("cancel", "give up what is on order and unfinished", commands.cancel)
    cancel.add_argument("--order", dest="number", type=int, metavar="N", help="only this order")

    train = command("train", "train on all labels so far", commands.train)
    _add_final_fit(train, "train the best detector that they give, which takes longer")
    _add_encoder(train, ", for --final (base)")
    _add_processes(train)

    predict = command("predict", "detect and count objects in images or a video", commands.predict)
    predict.add_argument("images", metavar="IMAGES", help="a folder, one image, a COCO file or a video")
    predict.add_argument("--to", choices=("coco", "yolo", "voc", "csv"), help="write the counted boxes (all, as COCO)")
    _add_min_score(predict)
    predict.add_argument("--coco-results", action="store_true", help="also write COCO's results format")
    predict.add_argument("--every", type=int, default=1, metavar="N", help="of a video, only one frame in N")
    predict.add_argument("--out", default="predictions", help="a new folder for the counts, boxes and drawn images")
    predict.add_argument("--no-images", dest="draw", action="store_false", help="draw no images or video")

    export = command("export", "write the labels, or the detector to run without BAOD", commands.export)
    export.add_argument("--to", dest="kind", required=True, choices=("voc", "coco", "yolo", "detector", "onnx"))
    export.add_argument("--out", default="export", help="a new folder")
    export.add_argument("--all", action="store_true", help="write every image: the model labels what people have not")
    export.add_argument("--min-score", type=float, metavar="S", help="with --all, one threshold (each class's own)")
    export.add_argument("--labels-only", action="store_true", help="copy no images")
    export.add_argument("--small", action="store_true", help="quantise the ONNX model, and report what that does")
    export.add_argument("--val", metavar="PATH", help="boxed images on which to measure --small (the campaign's)")
    export.add_argument("--mined", action="store_true", help="also write the boxes mined from tags, apart and marked")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("baod", description="Train an object detector on a budget of annotation hours.")
    parser.add_argument("--version", action="version", version=f"baod {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, summary: str, run: object) -> argparse.ArgumentParser:
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(run=run)
        return subparser

    _add_campaign_commands(command)

    evaluate = command("evaluate", "score a detector on boxed images", commands.evaluate)
    evaluate.add_argument(
        "model", metavar="MODEL", help="a campaign's or a simulation's folder, its model file, or ONNX"
    )
    evaluate.add_argument("path", metavar="PATH", help="boxed images, in any format")
    evaluate.add_argument("--out", help="a new folder for pictures of the worst errors")
    _add_min_score(evaluate)
    evaluate.add_argument("--json", dest="as_json", action="store_true", help="print JSON")

    check = command("check", "report what a data set holds, and each problem with it", commands.check)
    check.add_argument("path", help="a folder, a VOC split such as ImageSets/Main/train.txt, or a tool's export")
    check.add_argument("--json", dest="as_json", action="store_true", help="print JSON")

    simulate = command("simulate", "run rounds of annotation and training on a labelled data set", commands.simulate)
    simulate.add_argument("--resume", action="store_true", help="go on with the run in OUTPUT_DIR")
    simulate.add_argument("--eval-only", action="store_true", help="only score the trained model on DATASETS.TEST")
    _add_final_fit(simulate, "after the last round, train the best detector that its labels give")
    _add_encoder(simulate, " (base on a GPU, else small)")
    _add_processes(simulate)
    _add_config(simulate)

    study = command("study", "compare methods over cost ratios and seeds; it resumes", commands.study)
    _add_config(study, "studies/paper.yaml")

    _add_config(command("doctor", "check the install, the device and the weights", commands.doctor))
    return parser


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _parser()
    args, rest = parser.parse_known_args(argv)
    # argparse fills optional positionals at its first chance, and leaves over those that follow a later option.
    if rest and not any(word.startswith("--") for word in rest):
        if hasattr(args, "opts"):
            args.opts, rest = args.opts + rest, []
        elif hasattr(args, "paths"):
            args.paths, rest = args.paths + rest, []
    if rest:
        parser.error(f"unrecognised arguments: {' '.join(rest)}")
    return args
