"""For a test that needs a process of its own."""

import os
import subprocess
import sys


def pass_alone(request, **environment):
    """Run the present test in a new process, where it must pass."""
    assert "HOLOTOMO_TEST_ALONE" not in os.environ, "It would start itself without end."
    environment["HOLOTOMO_TEST_ALONE"] = "1"
    this = f"{request.path}::{request.node.name}"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", this]
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    assert "1 passed" in done.stdout, done.stdout + done.stderr
