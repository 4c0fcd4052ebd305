"""Forks workers from a process that has loaded the kernels, as a hundred fresh starts take minutes.

Not `multiprocessing`, whose children skip the interpreter's exit, where a client may hang or crash.
"""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

# On a busy machine, workers that retry would otherwise starve the brokers that they wait for.
_NICENESS = 5


class Fork:
    """A worker's process. Its parent writes its state to a file: running, stopped or a code."""

    def __init__(self, pid, state_file):
        self._pid, self._state_file = pid, state_file

    @property
    def is_stopped(self):
        return self._state_file.read_text() == "stopped"

    @property
    def exit_code(self):
        state = self._state_file.read_text()
        return None if state in ("running", "stopped") else int(state)

    def send_signal(self, number):
        if self.exit_code is None:
            with suppress(ProcessLookupError):
                os.kill(self._pid, number)


class ForkServer:
    def __init__(self):
        self._server = subprocess.Popen(
            [sys.executable, "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            text=True,
        )

    def fork(self, arguments, variables, log):
        """Runs `tools.chaos.worker` with these arguments and further environment variables."""
        log.touch()
        request = json.dumps([arguments, variables, log], default=str)
        print(request, file=self._server.stdin, flush=True)
        return Fork(int(self._server.stdout.readline()), log.with_suffix(".state"))

    def close(self):
        self._server.kill()
        self._server.wait()


def write_whole(file, text):
    draft = file.with_name(f"{file.name}.draft")
    draft.write_text(text)
    draft.rename(file)


def _watch(pid, state_file):
    write_whole(state_file, "running")
    print(pid, flush=True)
    while True:
        _, status = os.waitpid(pid, os.WUNTRACED | os.WCONTINUED)
        if os.WIFEXITED(status) or os.WIFSIGNALED(status):
            return write_whole(state_file, str(os.waitstatus_to_exitcode(status)))
        write_whole(state_file, "stopped" if os.WIFSTOPPED(status) else "running")


def _serve():
    from streamdet.service.terminal import ready_kernels
    from tools.chaos import worker

    ready_kernels(for_worker=True)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The run ends them all.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # leaves no zombies
    for request in sys.stdin:
        arguments, variables, log = json.loads(request)
        if os.fork():
            continue
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        if pid := os.fork():
            try:
                _watch(pid, Path(log).with_suffix(".state"))
            finally:
                os._exit(0)
        with Path(log).open("w") as file:
            os.dup2(file.fileno(), sys.stdout.fileno())
            os.dup2(file.fileno(), sys.stderr.fileno())
        os.environ.update(variables)
        os.nice(_NICENESS)
        worker.main(*arguments)
        return


if __name__ == "__main__":
    _serve()
