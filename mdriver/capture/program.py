"""Runs a program with the recorder in each of its Python processes, and reads what those recorded."""

import json
import os
import signal
import subprocess
import tempfile
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mdriver.base.errors import UsageError
from mdriver.capture.calls import Call, Tensor
from mdriver.capture.operators import translators

_STARTUP = Path(__file__).with_name("startup")
_PASSED_ON = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2}
_HOSTS = {"cpu", "meta"}


class Recording(NamedTuple):
    status: int  # as a shell gives it
    calls: list[Call]
    saw_pytorch: bool


def record(words: Sequence[str]) -> Recording:
    with tempfile.TemporaryDirectory(prefix="mdriver-capture-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "operators").write_text(" ".join(translators()))
        variables = {
            "PYTHONPATH": os.pathsep.join(filter(None, (str(_STARTUP), os.environ.get("PYTHONPATH")))),
            "MDRIVER_CAPTURE_FOLDER": name,
        }
        status = _run(words, {**os.environ, **variables})
        found = [one for path in sorted(folder.glob("*.calls")) for one in _calls_in(path)]
        # In a program that uses a GPU, what stays on the host is no layer.
        uses_a_gpu = any(device not in _HOSTS for device, _ in found)
        calls = [call for device, call in found if not (uses_a_gpu and device in _HOSTS)]
        return Recording(status, calls, (folder / "imported").exists())


def _run(words: Sequence[str], environment: dict[str, str]) -> int:
    """A signal is the program's to handle, and what it has recorded so far still counts."""
    awaited = {*_PASSED_ON, signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    try:
        try:
            process = subprocess.Popen(
                words,
                env=environment,
                close_fds=False,
                preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_SETMASK, mask),
            )
        except OSError as error:
            hint = f"; did you mean python {words[0]}?" if words[0].endswith(".py") else ""
            raise UsageError(f"cannot run {words[0]}: {error.strerror}{hint}") from error
        while process.poll() is None:
            # The terminal's signals have no sender, and reach the program by themselves.
            if (received := signal.sigtimedwait(awaited, 1)) and received.si_signo in _PASSED_ON and received.si_pid:
                process.send_signal(received.si_signo)
        while signal.sigtimedwait(awaited, 0):
            pass
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


def _calls_in(path: Path) -> Iterator[tuple[str, Call]]:
    """With each, the kind of its device. A process that was killed may have left half a line."""
    *lines, _ = path.read_bytes().split(b"\n")
    counts = array("Q")
    with path.with_suffix(".counts").open("rb") as file:
        counts.fromfile(file, len(lines))
    for line, count in zip(lines, counts, strict=True):
        operator, arguments, module, device = json.loads(line, object_hook=_tensor)
        if count:
            yield device, Call(operator, arguments, module, count)


def _tensor(fields: dict[str, Any]) -> Tensor:
    return Tensor(fields["dtype"], tuple(fields["shape"]), tuple(fields["strides"]))
