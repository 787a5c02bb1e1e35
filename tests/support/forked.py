"""What runs inside a fork server: its loop, a command, and that command's worker process."""

import atexit
import contextlib
import ctypes
import gc
import importlib
import os
import pickle
import pkgutil
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from multiprocessing.connection import Connection
from types import SimpleNamespace

import mdriver
from tests.support import injections, shortcuts
from tests.support.fork_server import SMALL_WINDOWS

_GPU_BACKENDS = ("mdriver.runtime.hip", "mdriver.runtime.cuda")
_NOT_PRELOADED = ("mdriver.batch.cluster", "mdriver.report.", "mdriver.__main__")  # they load an extra, or run
_FIXES_ITS_KERNELS = "mdriver.harness.selftest"  # as it is imported, which is too early for an overlay
_IMPORTED_LATE = (
    "ml_dtypes",
    "numpy.fft",
    "numpy.ma",
    "elftools.elf.elffile",
    "rich.table",
    "resource",
    "threadpoolctl",
    "webencodings",
    "xopen",
)


def _preload(libraries):
    """What fails to load is left to the command that needs it. So is all that needs a GPU's back end."""
    barred = dict.fromkeys((*_GPU_BACKENDS, "cuda", _FIXES_ITS_KERNELS))
    sys.modules.update(barred)
    own = (module.name for module in pkgutil.walk_packages(mdriver.__path__, "mdriver."))
    for name in (name for name in own if not name.startswith(_NOT_PRELOADED)):
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    for name in barred:
        del sys.modules[name]
    for name in (*_IMPORTED_LATE, *libraries):
        with contextlib.suppress(ImportError):
            importlib.import_module(name)


def listen(descriptor, preloaded):
    """Forks a server for each connection, until its input ends."""
    gc.disable()  # imports leave little to collect
    if SMALL_WINDOWS in preloaded:
        injections.small_windows(64)
    _preload(name for name in preloaded if name != SMALL_WINDOWS)
    shortcuts.remember_what_is_installed()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for pytest, which then hangs up
    gc.freeze()  # or each child's collections would copy every page
    gc.enable()

    listener = socket.socket(fileno=descriptor)
    while listener in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as channel:
            if not os.fork():
                listener.close()
                _serve(channel)
                break
    os._exit(0)  # tearing the modules down takes long


def _serve(channel):
    connection = Connection(os.dup(channel.fileno()))
    while files := socket.recv_fds(channel, 1, 3)[1]:
        message = connection.recv_bytes()
        connection.send(child := fork(files, _run_command, message))
        for file in files:
            os.close(file)
        connection.send(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def fork(standard_files, function, *arguments):
    """The child has only those three files, and ends as an interpreter would, but for tearing down its modules."""
    if child := os.fork():
        return child
    code = 1
    try:
        gc.freeze()  # no object of the parent's may close a descriptor whose number is used again
        for number, file in enumerate(standard_files):
            os.dup2(file, number)
        os.closerange(3, 1 << 16)
        sys.stdin, sys.stdout = open(0, closefd=False), open(1, "w", closefd=False)  # noqa: SIM115
        sys.stderr = open(2, "w", buffering=1, errors="backslashreplace", closefd=False)  # noqa: SIM115
        signal.signal(signal.SIGINT, signal.default_int_handler)
        atexit._clear()
        function(*arguments)
        code = 0
    except SystemExit as ending:
        code = ending.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        with contextlib.suppress(BaseException):
            atexit._run_exitfuncs()
            sys.stdout.flush()
        if "mdriver.runtime.hip" in sys.modules:  # the stand-in counts leaks in its library's destructor
            ctypes.PyDLL(None).exit(code)
        os._exit(code)


def _run_command(message):
    command = pickle.loads(message)
    os.chdir(command.folder)
    for name in os.environ.keys() - command.environment.keys():
        del os.environ[name]
    os.environ.update(command.environment)
    tempfile.tempdir = None
    sys.path[:0] = [folder for folder in os.environ["PYTHONPATH"].split(os.pathsep) if folder not in sys.path]
    sys.argv = ["mdriver", *command.words]
    for inject in (*command.injections, *command.shortcuts):
        inject()

    def start_worker(*arguments, **options):
        if threading.active_count() == 1 and not sys.modules.keys() & set(_GPU_BACKENDS):
            return _ForkedWorker(options["stdin"], options["cwd"])
        assert not command.injections, "this process cannot fork, and a new interpreter would lack the injections"
        return subprocess.Popen(*arguments, **options)

    spawning = importlib.import_module("mdriver.session.spawning")
    spawning.spawned_ahead = contextlib.nullcontext  # a fork loads nothing
    spawning.subprocess = SimpleNamespace(**{**vars(subprocess), "Popen": start_worker})
    if command.code is None:
        importlib.import_module("mdriver.cli").main()
    else:
        exec(command.code, {"__name__": "__main__"})


class _ForkedWorker:
    """As much of Popen as a session needs. Being a fork, the worker has the command's injections."""

    def __init__(self, stdin, folder):
        ours, theirs = os.pipe()
        self.pid, self.returncode = fork([stdin, theirs, theirs], self._main, folder), None
        os.close(theirs)
        self.stdout = open(ours, "rb")  # noqa: PTH123, SIM115

    @staticmethod
    def _main(folder):
        os.setsid()
        os.chdir(folder or ".")
        importlib.import_module("mdriver.session.worker_process").main()

    def poll(self, options=os.WNOHANG):
        if self.returncode is None:
            ended, status = os.waitpid(self.pid, options)
            self.returncode = os.waitstatus_to_exitcode(status) if ended else None
        return self.returncode

    def wait(self, timeout=None):
        deadline = time.monotonic() + (timeout or 0)
        while self.poll(0 if timeout is None else os.WNOHANG) is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired("worker", timeout)
            time.sleep(0.002)
        return self.returncode
