import os
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.learning.can.files import load_model
from napari_holotomo.learning.worker import Worker


@pytest.fixture
def worker():
    worker = Worker()
    yield worker
    worker.stop()


def test_one_process_serves_every_call_and_survives_errors_and_prints(worker, tmp_path):
    pid = worker.call(os.getpid)
    assert pid != os.getpid()
    with pytest.raises(HolotomoError, match="no such model file"):
        worker.call(partial(load_model, tmp_path / "gone.safetensors"))
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        worker.call(partial(divmod, 1, 0))
    worker.call(partial(print, "noise", flush=True))
    assert worker.call(os.getpid) == pid


def test_a_crash_is_reported_and_the_next_call_works(worker):
    with pytest.raises(HolotomoError, match=r"stopped \(exit code 7\)"):
        worker.call(partial(os._exit, 7))
    assert worker.call(partial(divmod, 7, 2)) == (3, 1)
    worker.process.kill()  # while it is idle
    worker.process.wait()
    assert worker.call(partial(divmod, 9, 2)) == (4, 1)


def test_cancelling_ends_work_that_never_reports(worker):
    pid, polls = worker.call(os.getpid), iter(range(3))
    with pytest.raises(StopIteration):
        worker.call(partial(time.sleep, 1000), waiting=lambda: next(polls))
    assert not psutil.pid_exists(pid)


def test_it_starts_from_a_script_without_a_guard_and_ends_with_its_host(tmp_path):
    script = tmp_path / "host.py"
    script.write_text(
        "import functools, os, time\n"
        "from napari_holotomo.learning.worker import Worker\n"
        "worker, polls = Worker(), iter(range(3))\n"
        "print(worker.call(os.getpid), flush=True)\n"
        "die = lambda: next(polls) == 2 and os._exit(0)\n"
        "worker.call(functools.partial(time.sleep, 1000), waiting=die)\n"
    )
    # The worker shares the host's stderr, so this returns only once both have ended.
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=100)
    assert (done.returncode, done.stderr, len(done.stdout.split())) == (0, "", 1)
