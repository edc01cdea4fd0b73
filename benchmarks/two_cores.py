"""A clock on which the page's two workers get only the processor time that has passed, for `sitting.py`."""

import threading
import time
from concurrent.futures import Future

import psutil

import common  # noqa: F401  (puts the package on the path)
from baod_d2.campaign.quick import tasks as quick_tasks
from baod_d2.jobs import Worker


def in_a_thread(work):
    future = Future()

    def run():
        try:
            future.set_result(work())
        except Exception as error:  # noqa: BLE001  (whoever asks for the result gets it)
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class Core:
    """A worker whose process runs only for the processor time that it is granted."""

    def __init__(self):
        self.worker = Worker(niceness=0)
        self.step = None
        self.calls = []
        self.allowed = self.used = 0.0
        self._stepping = None

    def _process(self):
        return self.worker._process and psutil.Process(self.worker._process.pid)

    def grant(self, seconds):
        self.allowed += seconds
        self._stepping = self._stepping or in_a_thread(self.step)
        if self.used < self.allowed and (process := self._process()):
            process.resume()

    def is_running(self):
        """Keep the learner at work, and return whether it has both work and time left."""
        if process := self._process():
            self.used = sum(process.cpu_times()[:2])
        if process and self.used >= self.allowed:
            process.suspend()
            return False
        if self._stepping and self._stepping.done():
            self._stepping = in_a_thread(self.step) if self._stepping.result() else None
        if not self._stepping and all(call.done() for call in self.calls):
            # Idle time cannot be saved up.
            self.allowed = self.used
            return False
        return True


class Machine:
    """The clock, with one core for the quick learner and one for the long training."""

    def __init__(self):
        self.seconds = 0.0
        self.quick, self.long = Core(), Core()
        self._start = time.time()

    def clock(self):
        return self._start + self.seconds

    def run(self, job):
        is_quick = job.work.func.__module__ == quick_tasks.__name__
        return (self.quick if is_quick else self.long).worker.run(job)

    def tick(self, seconds):
        running = [self.quick, self.long]
        for core in running:
            core.grant(seconds)
        while running := [core for core in running if core.is_running()]:
            time.sleep(0.025)
        self.seconds += seconds

    def close(self):
        for core in (self.quick, self.long):
            core.worker.interrupt()
            core.worker.close()
