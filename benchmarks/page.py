"""The annotation page in Chromium, on 2,500 new images while the detector trains: how long a person waits."""

import os
import sys
import time

import numpy as np

from common import ROOT, measure_process, report, unlabelled_voc_campaign, work_folder

sys.path.append(str(ROOT / "tests"))
from browser import MILLISECONDS_TO_LOOK, SHOWN, WINDOW, Person, chromium
from serving import annotate

# Several times as fast as a person, which leaves the learner and the prefetching less time.
SECONDS_TO_BOX, SECONDS_FOR_OTHERS = 2, 0.5
KEYS_IN_TRAINING = 100
# From a key's own timestamp to the end of the first frame that shows another question. Shift, which changes nothing,
# is timed to the end of the next frame.
TIME_KEYS = """() => {
  window.waits = { answer: [], idle: [] };
  const shown = document.querySelector(".workspace").dataset;
  let last;
  const afterPaint = (list, { start, training }) => {
    const channel = new MessageChannel();
    channel.port1.onmessage = () => training && list.push(performance.now() - start);
    requestAnimationFrame(() => channel.port2.postMessage(null));
  };
  addEventListener("keydown", ({ key, timeStamp }) => {
    const training = document.querySelector("#learning").textContent.startsWith("Training");
    last = { start: timeStamp, training, before: shown.questions };
    if (key === "Shift") afterPaint(waits.idle, last);
  }, { capture: true });
  new MutationObserver(() => {
    if (!last || shown.questions === last.before || !["stage", "grid"].includes(shown.state)) return;
    afterPaint(waits.answer, last);
    last = null;
  }).observe(document.querySelector(".workspace"), { attributes: true });
}"""


def note_load():
    print(f"  load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores", flush=True)


def main():
    folder = work_folder(__doc__)
    dataset = unlabelled_voc_campaign(folder)
    importing, _ = measure_process("-c", "import detectron2.engine")
    with chromium() as browser:
        context, started = browser.new_context(viewport=WINDOW), time.perf_counter()
        with annotate(folder / "voc", learn=True) as (_, address):
            person = Person(context, address)
            page = person.page
            page.wait_for_function(SHOWN, arg="")
            report("To the first question, against importing Detectron2", time.perf_counter() - started, importing, "s")
            note_load()
            page.evaluate(TIME_KEYS)
            question = person.question()

            def answer(question):
                seconds = SECONDS_TO_BOX if question["action"] == "box" else SECONDS_FOR_OTHERS
                time.sleep(seconds - MILLISECONDS_TO_LOOK / 1000)
                person.press("Shift")
                person.answer(question, dataset.labels[question["image"]["key"]].boxes, dataset.classes)
                # The page takes no answer just after it has suggested the boxes like a drawn one.
                while page.locator(f'[data-questions="{question["id"]}"] .hint', has_text="More boxes").count():
                    person.look()
                    person.press("Enter")
                return person.question(after=question)

            def has_suggestions(question):
                return any((box["score"] or 0) >= max(question["threshold"], 1e-6) for box in question["boxes"])

            boxed, first_question_at = 0, time.perf_counter()
            while not has_suggestions(question):
                boxed += question["action"] == "box"
                question = answer(question)
                if page.locator("#learning").inner_text() == "Training failed":
                    sys.exit("The training failed.")
            waited = time.perf_counter() - first_question_at
            report("From the first question to suggestions, against importing Detectron2", waited, importing, "s")
            print(f"  they came after {boxed} boxed images")
            note_load()

            while len((waits := page.evaluate("waits"))["answer"]) < KEYS_IN_TRAINING:
                if page.locator("#learning").inner_text().startswith("Model"):
                    page.request.post(f"{address}api/training", data={})
                question = answer(question)
    for percentile in 50, 95:
        ours, idle = (np.percentile(waits[kind], percentile) for kind in ("answer", "idle"))
        report(
            f"From a key to the next question painted, {percentile}th percentile, against an idle key", ours, idle, "ms"
        )
    note_load()


if __name__ == "__main__":
    main()
