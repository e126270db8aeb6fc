"""A job's verdict as text and as JSON, for `triage` and `run`."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import attrs

from gpuerrors._cli.screen import Rows, Screen
from gpuerrors._core import render
from gpuerrors._dump.fault import Fault
from gpuerrors._model import Action
from gpuerrors._triage.job import Job
from gpuerrors._triage.verdict import Entry, Verdict

_SYMPTOMS_SHOWN = 8
_RUNS_SHOWN = 12
_NO_LINES = (
    "not known: the kernel has no line information. Compile it with -lineinfo (nvcc, or "
    "options=('-lineinfo',) in CuPy); Triton adds it by default."
)
_ADVICE = {
    Action.fix_call: "Fix the code or its input. Requeued as it is, the job will fail again.",
    Action.reduce_memory: "Make the job use less memory, or give it more, then requeue.",
    Action.try_alternative: "Choose another algorithm, data type or back end, then requeue.",
    Action.retry: "Requeue.",
    Action.restart_process: "Requeue.",
    Action.fix_environment: "Fix the installation, then requeue.",
    Action.replace_device: "Drain the node, then requeue.",
    Action.investigate: "The logs do not settle it. Requeue once, and investigate if it recurs.",
}


def ranks_text(ranks: Sequence[int]) -> str:
    runs = [
        [rank for _, rank in run] for _, run in groupby(enumerate(ranks), lambda at: at[1] - at[0])
    ]
    spans = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:_RUNS_SHOWN]]
    listed = ", ".join(spans) + ", ..." * (len(runs) > _RUNS_SHOWN)
    return f"rank {listed}" if len(ranks) == 1 else f"{len(ranks)} ranks ({listed})"


def _entry_data(entry: Entry) -> dict[str, Any]:
    where = {"file": entry.file, "line": entry.line, "ranks": entry.ranks, "count": entry.count}
    return entry.error.to_dict() | where | {"traceback": entry.traceback}


def _fault(job: Job, verdict: Verdict) -> Fault | None:
    return next((f for f in job.faults if verdict.cause and f.dump == verdict.cause.file), None)


def data(job: Job, verdict: Verdict) -> dict[str, Any]:
    fault = _fault(job, verdict)
    return {
        "failed": verdict.failed,
        "cause": verdict.cause and _entry_data(verdict.cause),
        "symptoms": list(map(_entry_data, verdict.symptoms)),
        "action": verdict.action,
        "suspect_hosts": verdict.suspect_hosts,
        "silent_ranks": verdict.silent_ranks,
        "survived": job.survived,
        "fault": fault and {"kind": fault.kind, **attrs.asdict(fault)},
        "problems": list(map(attrs.asdict, job.problems)),
    }


def _fault_rows(fault: Fault) -> Rows:
    yield "fault", fault.kind
    if fault.device is not None:
        yield "device", f"{fault.device}" + (f" ({fault.device_name})" if fault.device_name else "")
    yield "kernel", fault.kernel
    yield "function", fault.function
    if fault.file or not fault.problem:
        yield "source", f"{fault.file}:{fault.line}" if fault.file else _NO_LINES
    yield "problem", fault.problem


def _is_news(row: tuple[str, str | None]) -> bool:
    """The evidence that comes from a log only repeats its lines."""
    return row[0] != "evidence" or not (row[1] or "").startswith("the text also says")


def _cause_rows(cause: Entry, fault: Fault | None, *, with_files: bool) -> Rows:
    info = cause.error.info
    who = [f"rank {info.rank}" if info.rank is not None else "", info.host or ""]
    yield "first", " on ".join(filter(None, who))
    if len(cause.ranks) > 1:
        yield "same on", ranks_text(cause.ranks)
    if with_files:
        yield ("dump", cause.file) if fault else ("log", f"{cause.file}:{cause.line}")
    yield from _fault_rows(fault) if fault else render.launch_facts(info)
    is_repeat = info.launches and info.assertion and info.assertion in cause.text
    yield "message", not is_repeat and cause.text
    yield (
        "raised",
        not info.launches and "\n".join(line.removeprefix("  ") for line in cause.traceback[-4:]),
    )
    shown = (
        "where",
        "context",
        "action",
        *(("kernel",) if fault and fault.kernel else ()),
    )
    yield from (row for row in render.facts(info) if row[0] not in shown and _is_news(row))


def show(
    screen: Screen, job: Job, verdict: Verdict, *, with_files: bool = True, more: Rows = ()
) -> None:
    cause = verdict.cause
    if cause:
        name, info = type(cause.error).__name__, cause.error.info
        screen.heading("error:", render.headline(name, info), "bold red")
        screen.rows([*_cause_rows(cause, _fault(job, verdict), with_files=with_files), *more])
    else:
        screen.heading("error:", "There are only symptoms; no rank reported a cause", "bold red")
        silent = verdict.silent_ranks
        hint = "A silent rank hung, was killed, or lost its node: read its host's kernel log."
        if not silent:
            hint = "No rank is known to be silent: suspect the network, or mismatched collectives."
        screen.rows([("silent", silent and ranks_text(silent)), ("hint", hint)])
    for symptom in verdict.symptoms[:_SYMPTOMS_SHOWN]:
        screen.blank()
        screen.heading("symptom:", symptom.error.info.description or "", "bold yellow")
        times = f"{symptom.count} times" if symptom.count > 1 else ""
        screen.rows(
            [
                ("on", ranks_text(symptom.ranks) if symptom.ranks else times),
                ("log", with_files and f"{symptom.file}:{symptom.line}"),
                ("message", symptom.text[:300]),
            ]
        )
    if len(verdict.symptoms) > _SYMPTOMS_SHOWN:
        screen.heading("symptom:", f"{len(verdict.symptoms) - _SYMPTOMS_SHOWN} more; see --json")
    screen.blank()
    action = verdict.action or Action.investigate
    screen.heading("action:", f"{action}. {_ADVICE[action]}", "bold green")
    screen.rows([("suspect", ", ".join(verdict.suspect_hosts))])
