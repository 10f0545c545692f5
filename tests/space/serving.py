"""Start a Space as a process of its own."""

import os
import subprocess
import time
from contextlib import contextmanager


@contextmanager
def serving(command, home, **variables):
    """Gives the process once it listens. Its output goes to `log` in ``home``."""
    variables |= {"PYTHONUNBUFFERED": "1"}
    with (home / "log").open("w") as log:
        process = subprocess.Popen(
            command, env=os.environ | variables, cwd=home, stdout=log, stderr=log
        )
    try:
        while "Running on" not in (home / "log").read_text():
            assert process.poll() is None, (home / "log").read_text()
            time.sleep(0.2)
        yield process
    finally:
        process.kill()
        process.wait()
