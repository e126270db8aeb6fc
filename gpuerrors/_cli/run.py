"""`gpuerrors run`."""

import argparse
import os
import resource
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import TextIO

from gpuerrors._cli import verdicts
from gpuerrors._cli.screen import Screen, as_json, complain
from gpuerrors._core import frames, record
from gpuerrors._core.error import Error
from gpuerrors._model import Frame
from gpuerrors._run import dumps, last_words
from gpuerrors._run.output import Output
from gpuerrors._run.signals import Relay
from gpuerrors._run.stacks import Stacks, at_abort
from gpuerrors._run.tracing import Tracing
from gpuerrors._triage import launchers
from gpuerrors._triage.events import Event
from gpuerrors._triage.job import Job
from gpuerrors._triage.verdict import Verdict

_OUTPUT = "<output>"
_STACK_LABEL = "where the host was at the abort; the launch may have been earlier"
_NO_DUMP = "the process ended before the driver had written its dump; --trace needs none"
_FRAMES_SHOWN = 10
_DUMPS_READ = 2  # the earliest; every rank may have written one
_STOPS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


def main(arguments: argparse.Namespace) -> int:
    command = arguments.words[arguments.words[:1] == ["--"] :]
    if not command:
        return complain("run needs a command, as in: gpuerrors run -- python train.py")
    if arguments.trace and arguments.keep:
        return complain("--keep is for core dumps, and --trace arms none")
    _fill_closed_streams()
    with ExitStack() as stack:
        try:  # now, rather than after hours of training
            watcher: Tracing | Stacks
            if arguments.trace:
                watcher = stack.enter_context(Tracing(_warn))
                environment = watcher.environment(os.environ)
            else:
                folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="gpuerrors-"))
                watcher = Stacks(folder)
                environment = watcher.environment(_armed(arguments.keep, folder))
            json_file = stack.enter_context(open(arguments.json, "w")) if arguments.json else None
        except OSError as error:
            return complain(f"{error.filename}: {error.strerror}")
        relay = stack.enter_context(Relay())
        status = _supervise(command, environment, relay, watcher, json_file, arguments.keep)
    return _end_like(status)


def _armed(keep: str | None, temporary: str) -> dict[str, str]:
    folder = keep or os.path.join(temporary, "dumps")
    os.makedirs(folder, mode=0o700, exist_ok=True)
    environment = dumps.armed(os.environ, os.path.abspath(folder), is_kept=bool(keep))
    if "skip_abort" in environment[dumps.FLAGS]:
        complain(f"with skip_abort in {dumps.FLAGS}, calls after a fault can return bad data")
    return environment


def _warn(message: str) -> None:
    with suppress(OSError):  # the exit status matters more than a message that nobody reads
        complain(message)


def _supervise(
    command: list[str],
    environment: dict[str, str],
    relay: Relay,
    watcher: Tracing | Stacks,
    json_file: TextIO | None,
    keep: str | None,
) -> int:
    tracing = watcher if isinstance(watcher, Tracing) else None
    before = {} if tracing else dumps.existing(environment)
    output = Output(watcher.watch if isinstance(watcher, Stacks) else None)
    try:
        child = subprocess.Popen(
            command, env=environment, stdout=output.stdout, stderr=output.stderr, close_fds=False
        )
    except OSError as error:
        complain(f"{command[0]}: {error.strerror}")
        status = 127 if isinstance(error, FileNotFoundError) else 126
        _write_json(json_file, Job(), Verdict(), status, [])
        return status
    relay.start(child)
    output.start()
    status = child.wait()
    output.finish()
    if output.problem:
        _warn(f"the command's output was lost: {output.problem}")
    if tracing:
        tracing.finish()
    after = {} if tracing else dumps.existing(environment)
    written = [file for file, time in after.items() if before.get(file) != time]
    job, verdict, stack = Job(), Verdict(), []
    has_faulted = bool(written) or bool(tracing and tracing.has_faulted(b"".join(output.kept)))
    if status or has_faulted:
        verdict = _judge(job, output, written, tracing, child)
        # A program may signal its whole group as it fails, and then it was not interrupted.
        is_gpus = verdict.cause and verdict.cause.error.info.sticky
        was_stopped = _STOPS & {*relay.received} or status == -signal.SIGPIPE
        if was_stopped and not (has_faulted or is_gpus):
            job, verdict = Job(), Verdict()
        else:
            stack = at_abort(b"".join(output.kept))
            if not stack and isinstance(watcher, Stacks):
                stack = watcher.of(job.faults[0].pid if job.faults else None)
            _report(job, verdict, output, stack, written if keep else [])
    _write_json(json_file, job, verdict, status, stack)
    return status or int(bool(output.problem))


def _report(
    job: Job, verdict: Verdict, output: Output, stack: list[Frame], kept: list[str]
) -> None:
    is_traced = verdict.cause and verdict.cause.error.info.launches
    more = [("python", stack and not is_traced and _stack_text(stack)), ("dump", "\n".join(kept))]
    with suppress(OSError):
        os.set_blocking(2, True)  # whatever shares it may have changed that
        print(end="" if output.stderr_ends_a_line else "\n", file=sys.stderr, flush=True)
        verdicts.show(Screen(stderr=True), job, verdict, with_files=False, more=more)


def _stack_text(stack: Sequence[Frame]) -> str:
    """The user's own frames, however deep the frameworks' go, and then where it ended."""
    shown = dict.fromkeys(
        [*frames.users(stack)[:_FRAMES_SHOWN][::-1], frames.telling(stack), stack[-1]]
    )
    return "\n".join([_STACK_LABEL, *(frames.line(frame) for frame in shown if frame)])


def _write_json(
    file: TextIO | None, job: Job, verdict: Verdict, status: int, stack: list[Frame]
) -> None:
    if file is not None:
        lines = [f"{frame.file}:{frame.line} in {frame.function}" for frame in stack]
        result = verdicts.data(job, verdict) | {"exit_status": status, "python_stack": lines}
        try:
            with file:
                print(as_json(result), file=file)
        except OSError as error:
            complain(f"{file.name}: {error.strerror}")


def _fill_closed_streams() -> None:
    """Or a file that we open would become the command's standard output."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)
            setattr(sys, name, os.fdopen(number, "w" if number else "r"))


def _judge(
    job: Job,
    output: Output,
    written: list[str],
    tracing: Tracing | None,
    child: subprocess.Popen[bytes],
) -> Verdict:
    try:
        job.read_log(_OUTPUT, output.kept)
        # One that is empty was cut short by another rank's abort, and says least.
        for file in sorted(written, key=lambda file: not os.path.getsize(file))[:_DUMPS_READ]:
            job.read_file(file, is_dump=True)
        verdict = job.verdict()
        if tracing:
            tracing.explain(verdict, child.pid)
        if verdict.cause:
            _add_last_words(verdict.cause.error, b"".join(output.kept), has_dump=bool(written))
        if verdict.failed:
            return verdict
    except Exception as problem:  # the command's own status must still come out
        _warn(f"the failure could not be examined: {record.summary(problem)}")
        job.faults.clear()
    status = child.returncode
    ending = f"signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"status {status}"
    kind = launchers.kind_of_status(status) or launchers.EXITED
    job.events = [Event(kind, f"The command ended with {ending}", _OUTPUT, 0)]
    return job.verdict()


def _add_last_words(error: Error, output: bytes, *, has_dump: bool) -> None:
    if error.condition == "device_assert" and not error.assertion:
        error.assertion = last_words.assertion(output)
    if not has_dump and last_words.has_begun_a_dump(output):
        error.evidence = (*error.evidence, _NO_DUMP)


def _end_like(status: int) -> int:
    """Dies of the child's signal, since a shell or scheduler treats that unlike an exit status."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    return 128 - status if status < 0 else status
