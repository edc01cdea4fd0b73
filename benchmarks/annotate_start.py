"""`baod annotate` on 2,500 new images with a cold cache: how long the first question and the first suggestions take."""

import os
import subprocess
import sys
import time

from common import ROOT, measure_process, report, unlabelled_voc_campaign, work_folder

sys.path.append(str(ROOT / "tests"))
from serving import Annotator, annotate, client_for, true_reply

# Several times as fast as a person, which leaves the learner less time.
SECONDS_AN_IMAGE, BOXED_IMAGES = 2, 30


def shows_a_suggestion(question):
    return any(box["score"] and box["score"] >= question["threshold"] for box in question["boxes"])


def processor_seconds_of_children(pid):
    """On a busy machine, this says what a free core would have taken."""
    listed = subprocess.run(["ps", "-o", "times=", "--ppid", str(pid)], capture_output=True, text=True, check=False)
    return sum(map(int, listed.stdout.split()))


def main():
    folder = work_folder(__doc__)
    dataset = unlabelled_voc_campaign(folder)
    importing, _ = measure_process("-c", "import detectron2.engine")
    started = time.perf_counter()
    with annotate(folder / "voc", learn=True) as (server, address), client_for(address) as client:
        ada = Annotator(client)
        client.get(f"/api/images/{ada.questions()[0]['image']['key']}").raise_for_status()
        report(
            "To the first question and its image, against importing Detectron2",
            time.perf_counter() - started,
            importing,
            "s",
        )
        for _ in range(BOXED_IMAGES):
            time.sleep(SECONDS_AN_IMAGE)
            question = ada.questions()[0]
            ada.answer(question, 30, **true_reply(question, dataset.labels[question["image"]["key"]].boxes))
        started, phase = time.perf_counter(), None
        while not any(map(shows_a_suggestion, ada.questions())):
            if (learning := ada.state()["learning"])["error"]:
                sys.exit(learning["error"])
            if phase != (phase := learning["phase"]):
                print(f"{time.perf_counter() - started:.1f} s: {phase}, round {learning['round']}", flush=True)
            if (folder / "voc/live/plan.json").exists():
                # The model's first questions may be of a kind that shows no box.
                question = ada.questions()[0]
                ada.answer(question, 2, **true_reply(question, dataset.labels[question["image"]["key"]].boxes))
            time.sleep(0.25)
        report(
            "From the 30th boxed image to suggestions, against importing Detectron2",
            time.perf_counter() - started,
            importing,
            "s",
        )
        print(f"The learner has had {processor_seconds_of_children(server.pid):.0f} s of a processor in all")
    print(f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
