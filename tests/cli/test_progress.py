import contextlib
import os
import pty
import threading

from tests.support import SMALL, injections


def test_long_work_shows_progress_on_a_terminal(mdriver, tmp_path):
    slow = mdriver.with_worker.injecting(injections.verify_until, tmp_path / "seen")
    reader, terminal = pty.openpty()

    def watch():
        shown = b""
        with contextlib.suppress(OSError):  # the terminal is closed
            while b"verifying" not in shown:
                shown += os.read(reader, 1 << 16)
            (tmp_path / "seen").touch()

    (watcher := threading.Thread(target=watch)).start()
    result = slow.env(TERM="xterm")(SMALL, stderr=terminal)
    os.close(terminal)
    watcher.join()
    os.close(reader)
    assert (tmp_path / "seen").exists() and result.code == 0 and "verifying" not in result.out
