"""Running work that needs torch: in a child process that can be stopped, in this one, or on the ranks of `torchrun`."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, ClassVar

import cloudpickle

from . import terminal
from .budget.actions import ACTION_REGISTRY, PAPER_ACTIONS
from .errors import InputError

_LINES_OF_A_CRASH = 20


@dataclass(frozen=True)
class Job:
    """A function that every rank calls. It is named, not given, since importing it would import torch.

    `parts` are the names in the job's config, among which may be classes that the user has registered.
    """

    module: str
    function: str
    arguments: tuple[Any, ...]
    device: str | None = None
    processes: int = 1
    parts: Collection[str] = ()

    def __call__(self) -> Any:
        return getattr(import_module(self.module), self.function)(*self.arguments)


Runner = Callable[[Job], Any]


def _launch(work: Callable[[], Any], processes: int, device: str | None) -> Any:
    import torch

    from .engine.distributed import launch

    return launch(work, processes, device or ("cuda" if torch.cuda.is_available() else "cpu"))


def run_here(job: Job) -> Any:
    return _launch(job, job.processes, job.device)


def run_in_child(job: Job) -> Any:
    child = Child(job)
    try:
        return child.result()
    finally:
        child.stop()


def lead_ranks(command: Callable[[Runner], Any], device: str | None) -> Any:
    """Under `torchrun`: the first rank runs the command, and the others join in each of its jobs."""
    from detectron2.utils import comm

    from .engine.distributed import on_first_rank

    in_step = True

    def share(job: Job) -> Any:
        nonlocal in_step
        in_step = False
        result = on_first_rank(lambda: job)()
        in_step = True
        return result

    def on_each_rank() -> Any:
        if not comm.is_main_process():
            for job in iter(partial(on_first_rank, lambda: None), None):
                job()
            return None
        try:
            return command(share)
        finally:
            # After a job has failed, the others are no longer listening.
            if in_step:
                on_first_rank(lambda: None)

    return _launch(on_each_rank, 1, device)


def _registered_by_the_user(parts: Collection[str]) -> Iterator[tuple[str, str, str, object]]:
    """The module and the name of a registry, and the name and the value of an entry."""
    for name, action in ACTION_REGISTRY:
        if name not in PAPER_ACTIONS:
            yield "baod_d2.budget", "ACTION_REGISTRY", name, action
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith(("baod_d2.", "detectron2.modeling")):
            registries = (name for name in vars(module) if name.endswith("_REGISTRY") and name != "ACTION_REGISTRY")
            for registry in registries:
                for name, part in getattr(module, registry):
                    # An encoder is chosen by the files that it can read, and so is named in no config.
                    wanted = name in parts or registry == "ENCODER_REGISTRY"
                    if wanted and not part.__module__.startswith(("baod_d2.", "detectron2.modeling")):
                        yield module_name, registry, name, part


def _register_and_run(registrations: bytes, job: Job) -> Any:
    for module, registry_name, name, part in pickle.loads(registrations):
        registry = getattr(import_module(module), registry_name)
        if name not in registry:
            registry.register(part)
    return job()


def _environment() -> dict[str, str]:
    return {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}


def _crash(output: bytes) -> RuntimeError:
    last_lines = output.decode(errors="replace").splitlines()[-_LINES_OF_A_CRASH:]
    return RuntimeError("\n".join(["BAOD's worker process failed.", *last_lines]))


class Child:
    """A job in a process of its own, which ends with this one.

    It is a fresh interpreter, so a script needs no `if __name__ == "__main__"`, and it works from a notebook.
    """

    # A child whose caller keeps no hold of it still needs its folder.
    _started: ClassVar[list[Child]] = []

    def __init__(self, job: Job) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="baod-")
        folder = Path(self._folder.name)
        registrations = cloudpickle.dumps(list(_registered_by_the_user(job.parts)))
        (folder / "job").write_bytes(pickle.dumps((registrations, job)))
        with (folder / "output").open("wb") as output:
            stream = None if terminal.is_shown() else output
            command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()", str(folder)]
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=stream, stderr=stream, env=_environment()
            )
        self._stopped = False
        Child._started = [self, *(child for child in Child._started if child.running)]

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        """Every file is written whole or not at all, so there is nothing to wind down."""
        self._stopped = self._stopped or self.running
        self._process.kill()
        self._process.communicate()

    def result(self, timeout: float | None = None) -> Any:
        try:
            code = self._process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"The work is still going on after {timeout} s.") from None
        folder = Path(self._folder.name)
        if code == 0:
            result, error = pickle.loads((folder / "outcome").read_bytes())
            if error:
                raise error
            return result
        if code < 0 or self._stopped:
            cause = "stopped" if self._stopped else "killed, perhaps for lack of memory"
            raise InputError(f"The work was {cause}. Start it again: training goes on from its last checkpoint.")
        raise _crash((folder / "output").read_bytes())


def _die_with_parent() -> None:
    # The parent never writes, so this returns when its end of the pipe closes.
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _follow_parent() -> None:
    """Ctrl-C reaches the parent too, which stops its child."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _outcome_of(registrations: bytes, job: Job) -> tuple[Any, Exception | None]:
    try:
        return _launch(partial(_register_and_run, registrations, job), job.processes, job.device), None
    except (InputError, OSError, ModuleNotFoundError) as error:
        return None, error


def serve() -> None:
    """A `Child`'s side."""
    _follow_parent()
    folder = Path(sys.argv[1])
    outcome = _outcome_of(*pickle.loads((folder / "job").read_bytes()))
    (folder / "outcome").write_bytes(pickle.dumps(outcome))


class Worker:
    """A process that runs one job after another, so that torch and the models are loaded once. It ends with this one.

    It starts with its first job, and again after it has died. One thread at a time may give it a job.
    """

    def __init__(self, niceness: int = 0) -> None:
        self._niceness, self._closed, self._starting = niceness, False, threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._held = ExitStack()

    def _start(self) -> None:
        self._held.close()
        self._connection, theirs = multiprocessing.Pipe()
        self._held.enter_context(self._connection)
        self._output = self._held.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        # One core is left to the server and the browser, since torch's threads wait for the slowest among them.
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        environment = {"OMP_NUM_THREADS": str(max(cores - 1, 1)), **_environment(), "BAOD_SHOW_PROGRESS": ""}
        code = f"import os; os.nice({self._niceness}); from {__name__} import serve_many; serve_many({theirs.fileno()})"
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", code],
                stdin=subprocess.PIPE,
                stdout=self._output,
                stderr=self._output,
                env=environment,
                pass_fds=[theirs.fileno()],
            )
        self._held.enter_context(self._process)

    def run(self, job: Job) -> Any:
        with self._starting:
            if self._closed:
                raise InputError("The work was stopped.")
            if self._process is None or self._process.poll() is not None:
                self._start()
        assert self._process
        try:
            self._connection.send((cloudpickle.dumps(list(_registered_by_the_user(job.parts))), job))
            result, error = self._connection.recv()
        except (EOFError, OSError):
            if self._process.wait() < 0:
                raise InputError("The work was stopped, or killed for lack of memory.") from None
            self._output.seek(0)
            raise _crash(self._output.read()) from None
        if error:
            raise error
        return result

    def interrupt(self) -> None:
        """End the job that is running, from any thread."""
        with self._starting:
            if self._process:
                self._process.kill()
                self._process.wait()

    def close(self) -> None:
        self._closed = True
        self.interrupt()


def serve_many(descriptor: int) -> None:
    """A `Worker`'s side."""
    _follow_parent()
    with Connection(descriptor) as connection, suppress(EOFError):
        while True:
            connection.send(_outcome_of(*connection.recv()))
