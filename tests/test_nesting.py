"""The guarantees of docs/api.md, over random nestings of everything that handles an error."""

import contextlib
import copy
import gc
import itertools
import pickle
import re
import sys
import weakref
from collections import Counter

from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import framework_class

import gpuerrors
from gpuerrors import testing

RECOVERABLE = (gpuerrors.OutOfMemoryError, gpuerrors.NotSupportedError, gpuerrors.NotReadyError)
TORCHS = framework_class("torch.OutOfMemoryError")
# Each failure's text has a mark of its own, by which it is followed.
FAILURES = {
    "theirs": lambda mark: TORCHS(f"CUDA out of memory. {mark}"),
    "plain": lambda mark: RuntimeError(f"cuDNN error: CUDNN_STATUS_BAD_PARAM {mark}"),
    "fault": lambda mark: RuntimeError(f"CUDA error: misaligned address {mark}"),
    "checked": lambda mark: gpuerrors.cublas.check(15, mark),
    "by hand": lambda mark: gpuerrors.OutOfMemoryError(mark),
    "by hand, firm": lambda mark: gpuerrors.LaunchConfigError(mark),
    "foreign": KeyError,
}
LAYERS = ["guard", "into", "wrap", "pickle", "recast", "widen", "die"]
LAYERS += ["install"] * (sys.version_info >= (3, 12))
programs = st.recursive(
    st.tuples(st.sampled_from([*FAILURES, "fine"])),
    lambda inner: (
        st.tuples(st.sampled_from(LAYERS), inner)
        | st.tuples(st.sampled_from(["cleanup", "handler", "finally"]), inner, inner)
    ),
    max_leaves=5,
)


class Tensor:
    pass


class Run:
    def __init__(self):
        self.numbers, self.alive = itertools.count(), weakref.WeakSet()
        self.raised, self.heard = {}, Counter()
        self.until_the_end = contextlib.ExitStack()
        self.is_dead = self.is_installed = False
        self.unsound = []

    def hear(self, error):
        self.heard.update(marks(error)[:1])

    def __call__(self, step, *inner):
        self.alive.add(tensor := Tensor())
        if step in FAILURES:
            mark = f"<{next(self.numbers)}>"
            self.raised[mark] = step
            raise FAILURES[step](mark)
        if step in ("guard", "into"):
            into = {gpuerrors.Error: ArithmeticError} if step == "into" else None
            with self.checked(), gpuerrors.guard(step, into=into):
                self(*inner[0])
        elif step == "cleanup":
            with self.checked(), gpuerrors.Cleanup() as cleanup:
                cleanup.callback(self, *inner[1])
                self(*inner[0])
        elif step in ("install", "die"):
            try:
                self.start(step == "install")
                self(*inner[0])
            finally:
                self.start(False, die=step == "die")
        elif step == "finally":
            try:
                self(*inner[0])
            finally:
                self(*inner[1])
        elif step != "fine":
            try:
                self(*inner[0])
            except Exception as exc:
                if step == "handler":
                    self(*inner[1])
                    raise
                raise self.changed(step, exc)  # noqa: B904
        return tensor

    def start(self, install, die=False):
        if install and not self.is_installed:
            self.is_installed = True
            self.until_the_end.callback(gpuerrors.uninstall)
            gpuerrors.install()
        if die and not self.is_dead:
            self.is_dead = True
            self.until_the_end.enter_context(testing.dead_context())

    def changed(self, step, exc):
        if step == "pickle":
            return pickle.loads(pickle.dumps(gpuerrors.wrap(exc)))
        if step == "wrap":
            return copy.copy(gpuerrors.wrap(exc))  # raising the very one here would make a cycle
        return (
            gpuerrors.NotSupportedError if step == "recast" else gpuerrors.DeviceError
        ).from_error(exc)

    def checked(self):
        return Checked(self)


class Checked(contextlib.AbstractContextManager):
    def __init__(self, run):
        self.run = run

    def __exit__(self, kind, exc, _):
        if isinstance(exc, gpuerrors.Error):
            followers = any(getattr(each, "sticky", False) for each in exc.suppressed)
            is_sound = exc.sticky or not (self.run.is_dead or followers)
            if exc.sticky:
                is_sound = exc.action == "restart_process" and not isinstance(exc, RECOVERABLE)
            self.run.unsound += [] if is_sound else [gpuerrors.report(exc)]


def marks(exc):
    return re.findall(r"<\d+>", str(exc))


def reachable(exc):
    found = [exc]
    for each in found:
        linked = (each.__cause__, each.__context__, *gpuerrors.suppressed(each))
        found += [other for other in linked if other and not any(other is seen for seen in found)]
    return found


@settings(max_examples=600)
@example(("cleanup", ("theirs",), ("handler", ("theirs",), ("theirs",))), True)
@given(programs, st.booleans())
def test_no_failure_is_lost_each_is_heard_once_and_no_frame_is_kept(program, starts_dead):
    run, left, outermost = Run(), set(), None
    gc.disable()
    with run.until_the_end:
        run.until_the_end.callback(gc.enable)
        run.until_the_end.callback(gpuerrors.on_error(run.hear))
        run.start(False, die=starts_dead)
        try:
            run("guard", program)
        except Exception as exc:
            left = {mark for each in reachable(exc) for mark in marks(each)}
            outermost = (
                isinstance(exc, gpuerrors.Error) and exc.condition != "foreign" and marks(exc)[0]
            )
        kept = len(run.alive)
    assert left == set(run.raised)
    assert run.unsound == [] and kept == 0
    assert set(run.heard.values()) <= {1}
    must_be_heard = {mark for mark, step in run.raised.items() if step == "checked"}
    if program[0] == "install":
        must_be_heard = {mark for mark, step in run.raised.items() if step != "foreign"}
    assert must_be_heard | {outermost or None} - {None} <= set(run.heard)
