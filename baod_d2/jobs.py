"""Running work that needs torch: in a worker that can be stopped, in this process, or on the ranks of `torchrun`."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any, Generic, Protocol, TypeVar

import cloudpickle

from . import terminal
from .budget.actions import ACTION_REGISTRY, BUILT_IN_ACTIONS
from .errors import InputError

Result = TypeVar("Result")
_LINES_OF_A_CRASH = 20
_SECONDS_TO_CLEAN_UP = 5


@dataclass(frozen=True)
class Job(Generic[Result]):
    """A function that every rank calls. It is pickled, so it is a module's function, or a `partial` of one.

    Attributes:
        parts: the names in the job's config, among which may be classes that the user has registered.
    """

    work: Callable[[], Result]
    device: str | None = None
    processes: int = 1
    parts: Collection[str] = ()

    @classmethod
    def under(cls, settings: Mapping[str, Any], work: Callable[[], Result], processes: int = 1) -> Job[Result]:
        """Return a job on the device of a stored config, with the parts that it names."""
        values = (value if isinstance(value, (list, tuple)) else [value] for value in settings.values())
        parts = {name for listed in values for name in listed if isinstance(name, str)}
        return cls(work, settings.get("MODEL.DEVICE"), processes, parts)


class Runner(Protocol):
    """Runs a job to its end, and returns its result."""

    def __call__(self, job: Job[Result], /) -> Result: ...


def _launch(work: Callable[[], Any], processes: int, device: str | None) -> Any:
    import torch

    from .engine.distributed import launch

    return launch(work, processes, device or ("cuda" if torch.cuda.is_available() else "cpu"))


def run_here(job: Job[Result]) -> Result:
    """Run a job in this process."""
    return _launch(job.work, job.processes, job.device)


def run_in_child(job: Job[Result]) -> Result:
    """Run a job in a worker of its own."""
    with closing(Worker()) as worker:
        return worker.run(job)


def lead_ranks(command: Callable[[Runner], Any], device: str | None) -> Any:
    """Under `torchrun`, run the command on the first rank, and have the others join in each of its jobs."""
    from detectron2.utils import comm

    from .engine.distributed import on_first_rank

    in_step = True

    def share(job: Job[Result]) -> Result:
        nonlocal in_step
        in_step = False
        result = on_first_rank(lambda: job).work()
        in_step = True
        return result

    def on_each_rank() -> Any:
        if not comm.is_main_process():
            for job in iter(partial(on_first_rank, lambda: None), None):
                job.work()
            return None
        try:
            return command(share)
        finally:
            # After a job has failed, the others are no longer listening.
            if in_step:
                on_first_rank(lambda: None)

    return _launch(on_each_rank, 1, device)


def _registered_by_the_user(parts: Collection[str]) -> Iterator[tuple[str, str, str, object]]:
    """Yield the module and the name of a registry, and the name and the value of an entry."""
    for name, action in ACTION_REGISTRY:
        if name not in BUILT_IN_ACTIONS:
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


def _register_and_run(registrations: bytes, job: Job[Result]) -> Result:
    for module, registry_name, name, part in pickle.loads(registrations):
        registry = getattr(import_module(module), registry_name)
        if name not in registry:
            registry.register(part)
    return job.work()


class Worker:
    """A process that runs one job after another, so that torch and the models are loaded once. It ends with this one.

    It starts with its first job, and again after it has died. It is a fresh interpreter, so a script needs no
    `if __name__ == "__main__"`, and it works from a notebook. One thread at a time may give it a job.

    Args:
        niceness: if given, it works behind a server: at this priority, silently, and on all cores but one.

    Attributes:
        progress: how far the running job has got, if it says so.
    """

    def __init__(self, niceness: int | None = None) -> None:
        self.progress: terminal.Progress | None = None
        self._niceness = niceness
        self._is_closed = self._is_busy = False
        self._starting = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._held = ExitStack()

    def _start(self) -> None:
        self._held.close()
        self._connection, theirs = multiprocessing.Pipe()
        self._held.enter_context(self._connection)
        self._output = self._held.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        if self._niceness is not None:
            # One core is left to the server and the browser, since torch's threads wait for the slowest among them.
            cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
            environment = {"OMP_NUM_THREADS": str(max(cores - 1, 1)), **environment, "BAOD_SHOW_PROGRESS": ""}
        output = None if self._niceness is None and terminal.is_shown() else self._output
        code = f"import os; os.nice({self._niceness or 0}); from {__name__} import serve; serve({theirs.fileno()})"
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", code],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=environment,
                pass_fds=[theirs.fileno()],
            )
        self._held.enter_context(self._process)

    def _failure(self, exit_code: int) -> Exception:
        if exit_code < 0:
            cause = "stopped" if self._is_closed else "killed, perhaps for lack of memory"
            return InputError(f"The work was {cause}. Start it again: training goes on from its last checkpoint.")
        self._output.seek(0)
        last_lines = self._output.read().decode(errors="replace").splitlines()[-_LINES_OF_A_CRASH:]
        return RuntimeError("\n".join(["BAOD's worker process failed.", *last_lines]))

    def run(self, job: Job[Result]) -> Result:
        """Run a job, and return its result or raise its error."""
        request = cloudpickle.dumps(list(_registered_by_the_user(job.parts))), job
        with self._starting:
            if self._is_closed:
                raise self._failure(-signal.SIGKILL)
            if self._process is None or self._process.poll() is not None:
                self._start()
            self._is_busy = True
        assert self._process
        try:
            self._connection.send(request)
            while isinstance(message := self._connection.recv(), terminal.Progress):
                self.progress = message
        except (EOFError, OSError):
            raise self._failure(self._process.wait()) from None
        finally:
            self.progress = None
        self._is_busy = False
        result, error = message
        if error:
            raise error
        return result

    def interrupt(self) -> None:
        """End the running job, from any thread. Files are written whole or not at all, so nothing is wound down."""
        with self._starting:
            if self._process:
                self._process.kill()
                self._process.wait()

    def close(self) -> None:
        """End the process for good. One that is idle may first clean up after itself."""
        with self._starting:
            self._is_closed = True
            if self._process and not self._is_busy:
                self._connection.close()
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(_SECONDS_TO_CLEAN_UP)
        self.interrupt()


def _die_with_parent() -> None:
    # The parent never writes, so this returns when its end of the pipe closes.
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def serve(descriptor: int) -> None:
    """Be a `Worker`'s process."""
    # Ctrl-C reaches the parent too, which stops its worker.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    # A process that a job starts must not keep the connection open after this one has died.
    os.set_inheritable(descriptor, False)
    connection = Connection(descriptor)
    terminal.send_progress_to(connection.send)
    while True:
        try:
            registrations, job = connection.recv()
        except EOFError:
            return
        outcome: tuple[Any, Exception | None]
        try:
            outcome = _launch(partial(_register_and_run, registrations, job), job.processes, job.device), None
        except (InputError, OSError, ModuleNotFoundError) as error:
            outcome = None, error
        connection.send(outcome)
