import gzip
import json
import lzma
import re
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jobs import (
    ASSERT,
    CLOSED,
    CUBLAS,
    FAILED,
    ILLEGAL,
    OOM,
    TIMEOUT,
    XID,
    interleaved,
    large_job,
    steps,
    summary,
    traceback,
)

import gpuerrors
from gpuerrors._cli import verdicts
from gpuerrors._cli.screen import as_json
from gpuerrors._triage.job import Job


@pytest.fixture
def triage(tmp_path):
    def run(*lines, **files):
        for name, content in ({"job.log": lines} if lines else files).items():
            path = tmp_path / name.replace("__", "/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(
                content if isinstance(content, bytes) else ("\n".join(content) + "\n").encode()
            )
        job = Job()
        for file in job.files([str(tmp_path)]):
            job.read_file(file)
        run.problems = job.problems
        return job.verdict()

    return run


def blame(verdict):
    return verdict.cause and (verdict.cause.error.condition, verdict.cause.error.rank)


@pytest.mark.parametrize(
    ("prefix", "host"),
    [
        ("[rank{}]: ", None),
        ("{:>3}: ", None),
        ("[default{}]:", None),
        ("[1,{}]<stderr>:", None),
        ("0: [rank{}]: ", None),
        ("node4: [rank{}]: ", "node4"),
        ("\x1b[36m(TrainWorker pid=7{0}, ip=192.0.2.4)\x1b[0m [rank{0}]: ", "192.0.2.4"),
        ("(VllmWorker rank={0} pid=7{0}) ERROR 01-05 10:30:00 [executor.py:470] ", None),
        ("(Worker_TP{0} pid=7{0}) ERROR 01-05 10:30:00 [executor.py:470] ", None),
        ("2026-01-05T10:30:00.123456789Z stderr F [rank{}]: ", None),
        ("[pod/trainer-a/main] 2026-01-05T10:30:00Z [rank{}]: ", "trainer-a"),
    ],
)
def test_interleaved_tracebacks_under_each_prefix(triage, prefix, host):
    verdict = triage(
        *interleaved(*(traceback(OOM if r == 2 else CLOSED, prefix.format(r)) for r in range(4)))
    )
    assert blame(verdict) == ("out_of_memory", 2)
    assert (verdict.cause.error.host, verdict.cause.line) == (host, 15)
    assert verdict.cause.traceback[0] == '  File "train.py", line 40, in step'
    assert [symptom.ranks for symptom in verdict.symptoms] == [(0, 1, 3)]


def test_512_ranks_fold_into_one_symptom(triage):
    verdict = triage(*large_job())
    assert blame(verdict) == ("illegal_access", 317)
    assert (verdict.cause.error.host, verdict.action, verdict.suspect_hosts) == (
        "node39",
        "fix_call",
        [],
    )
    assert [symptom.count for symptom in verdict.symptoms] == [511]


def test_an_unsigned_assertion_goes_to_the_rank_whose_cublas_failed(triage):
    verdict = triage(*traceback(CLOSED, "[rank0]: "), *traceback(CUBLAS, "[rank1]: "), ASSERT)
    assert blame(verdict) == ("device_assert", 1)
    assert verdict.cause.error.assertion == "t < n_classes"


CAUSES = {
    "an exception": (
        [*traceback(CLOSED, "[rank0]: "), *traceback("KeyError: 'label'", "[rank1]: ")],
        ("foreign", 1),
    ),
    "an exception that quotes a status": (
        traceback("ValueError: bad name CUBLAS_STATUS_ALLOC_FAILED"),
        ("foreign", None),
    ),
    "an exception of any class": (
        traceback("data.loader.ShardMissing: part 7", "[rank1]: "),
        ("foreign", 1),
    ),
    "a warning just before": (["  warnings.warn('old')", *traceback(OOM)], ("out_of_memory", None)),
    "a kill": (
        [*traceback(CLOSED, "[rank0]: "), *summary((0, "a", 1), (1, "a", -9))],
        ("foreign", 1),
    ),
    "a crash under srun": (
        [*traceback(CLOSED, "0: "), "srun: error: node2: task 3: Segmentation fault"],
        ("foreign", 3),
    ),
    "the reason under NCCL's error": (
        [
            *traceback(CLOSED, "[rank0]: "),
            *traceback("RuntimeError: NCCL error: unhandled cuda error", "[rank1]: "),
            "[rank1]: Cuda failure 2 'out of memory'",
        ],
        ("out_of_memory", 1),
    ),
    "a wrapped failure": (
        [
            *traceback(CUBLAS, "[rank1]: "),
            "[rank1]: The above exception was the direct cause of the following exception:",
            *traceback("RuntimeError: step failed", "[rank1]: "),
        ],
        ("execution_failed", 1),
    ),
    "a wrapped symptom": (
        [
            *traceback(CLOSED, "[rank0]: "),
            "[rank0]: During handling of the above exception, another exception occurred:",
            *traceback("RuntimeError: save failed", "[rank0]: "),
            *traceback(OOM, "[rank1]: "),
        ],
        ("out_of_memory", 1),
    ),
    "a handled miss": (
        [
            *traceback("KeyError: 7"),
            "",
            "During handling of the above exception, another exception occurred:",
            "",
            *traceback(OOM),
        ],
        ("out_of_memory", None),
    ),
    "after a handled error": (
        [
            "[rank2]: WARNING: CUDA out of memory, skipping the batch",
            *steps(0, 500),
            *traceback("KeyError: 1", "[rank1]: "),
        ],
        ("foreign", 1),
    ),
    "after a logged traceback": (
        [
            *traceback(OOM, "[rank2]: "),
            *steps(0, 500, "[rank0]: "),
            *traceback(ILLEGAL, "[rank1]: "),
        ],
        ("illegal_access", 1),
    ),
    "after a restart": (
        [
            *traceback(OOM, "[rank2]: "),
            *summary((2, "a", 1)),
            "Resuming from step 100",
            *steps(0, 9),
            *traceback("KeyError: 1", "[rank1]: "),
        ],
        ("foreign", 1),
    ),
    "before others flush their steps": (
        [*traceback(OOM, "2: "), *steps(0, 90, "0: "), *traceback(CLOSED, "0: ")],
        ("out_of_memory", 2),
    ),
    "before a script's last word": (
        [
            *traceback(OOM),
            "Training finished",
            "wandb: train/loss 0.3",
            "Saved checkpoint at step 8",
        ],
        ("out_of_memory", None),
    ),
    "before its own buffered steps": (
        [
            "Traceback (most recent call last):",
            '  File "<frozen runpy>", line 198, in _run_module_as_main',
            OOM,
            *steps(0, 90),
        ],
        ("out_of_memory", None),
    ),
    "in a server that still answers": (
        [*traceback(ILLEGAL), *['"GET /metrics HTTP/1.1" 200 OK'] * 99],
        ("illegal_access", None),
    ),
    "before flushed steps and a summary": (
        [*traceback(OOM, "[rank1]: "), *summary((1, "a", 1)), *steps(0, 9)],
        ("out_of_memory", 1),
    ),
    "under a local rank": (
        [*traceback(OOM, "[default3]:"), *summary((11, "b", 1))],
        ("out_of_memory", 11),
    ),
    "under a node's task": (
        [f"1: {line}" for line in (*traceback(OOM), *summary((11, "b", 1)))],
        ("out_of_memory", 11),
    ),
    "in Docker's JSON": (
        [json.dumps({"log": line + "\n"}) for line in traceback("KeyError: 1")],
        ("foreign", None),
    ),
    "behind a logger": (
        traceback("KeyError: 1", "2026-01-05 10:00:00,123 - train - ERROR - "),
        ("foreign", None),
    ),
    "in torchrun's second attempt": (
        [
            *traceback(OOM, "[rank2]: "),
            FAILED.format(2),
            *steps(0, 9),
            *traceback("KeyError: 1", "[rank1]: "),
            FAILED.format(1),
        ],
        ("foreign", 1),
    ),
    "glued to a bar": (
        [f" 40%|####| 4/10 [00:01<00:02, 3it/s]\r 50%|#####| 5/10 [3it/s][rank3]: {OOM}"],
        ("out_of_memory", 3),
    ),
    "in an endless line": (
        ["x" * 3_000_000 + f" {ILLEGAL} " + "y" * 1_000_000],
        ("illegal_access", None),
    ),
    "our own traceback": (
        traceback(
            "gpuerrors.DeviceAssertError[cublas]: CUDA error: CUBLAS_STATUS_NOT_INITIALIZED",
            "[rank5]: ",
        ),
        ("device_assert", 5),
    ),
}


@pytest.mark.parametrize("name", CAUSES)
def test_cause(triage, name):
    lines, expected = CAUSES[name]
    assert blame(triage(*lines)) == expected


@pytest.mark.parametrize(
    ("line", "action"),
    [
        (
            "slurmstepd: error: *** JOB 41 ON node1 CANCELLED AT 2026-01-05T10:30:00 DUE TO TIME LIMIT ***",
            "retry",
        ),
        (
            "slurmstepd: error: Detected 1 oom_kill event in StepId=41.0. Some of the step tasks have been OOM Killed.",
            "reduce_memory",
        ),
        ("[812.000001] Out of memory: Killed process 901 (python) total-vm:9kB", "reduce_memory"),
    ],
)
def test_the_host_or_scheduler_as_the_cause(triage, line, action):
    verdict = triage(
        *steps(0, 5), *traceback(CLOSED, "[rank0]: "), line, "srun: error: node1: task 1: Killed"
    )
    assert (verdict.cause.error.condition, verdict.action) == ("foreign", action)


@pytest.mark.parametrize(
    "lines",
    [
        [],
        steps(0, 100),
        [*traceback(OOM), *steps(0, 2)],
        [*traceback(OOM, "[rank1]: "), *steps(0, 3000)],
        ["Exception ignored in: <function Loader.__del__>", *traceback("AssertionError: no child")],
        [
            "val error 0.12, 0 failures, timeout=600",
            "NCCL INFO NET/Plugin: Failed to find ncclNet symbol",
        ],
        [*traceback("OSError: flaky disk"), *steps(0, 1), "Training complete"],
        ["stats: oom_kill events: 0"],
    ],
)
def test_nothing_failed(triage, lines):
    assert not triage(**{"job.log": lines}).failed


def test_only_symptoms_name_the_silent_ranks(triage):
    started = [f"[rank{rank}]: started on host node{rank // 2}" for rank in range(6)]
    recovered = [*traceback(OOM, "[rank1]: "), *steps(0, 9)]
    waited = [TIMEOUT.format(rank) for rank in (0, 1, 2, 3, 5)]
    verdict = triage(*started, *recovered, *waited, *summary((0, "node0", -6), (4, "node2", -15)))
    assert (verdict.cause, verdict.failed) == (None, True)
    assert (verdict.silent_ranks, verdict.suspect_hosts) == ([4], ["node2"])


@pytest.mark.parametrize(
    ("when", "condition", "suspects"),
    [
        ("Jan  5 10:29:58", "hardware", ["node7"]),
        ("Dec 28 03:00:00", "illegal_access", []),
        ("Jan  9 03:00:00", "illegal_access", []),
    ],
)
def test_an_xid_counts_if_it_is_from_this_job(triage, when, condition, suspects):
    job = ["2026-01-05 10:00:00 [rank3]: running on node7", *traceback(ILLEGAL, "[rank3]: ")]
    verdict = triage(**{"job.log": job, "kern.log": [XID.format(when)]})
    assert (blame(verdict), verdict.suspect_hosts) == ((condition, 3), suspects)


def test_a_kernel_log_names_its_host_by_its_folder_and_fails_no_finished_job(triage):
    assert triage(
        **{"gpu02__dmesg.log": ["[1.000000] NVRM: Xid (PCI:0000:3b:00): 79, pid=0"]}
    ).suspect_hosts == ["gpu02"]
    assert not triage(**{"job.log": [*steps(0, 500), "Training complete"]}).failed


@pytest.mark.parametrize("name", ["rank{}.log", "job_4567_{}.err"])
def test_one_file_for_each_rank(triage, name):
    files = {
        name.format(r): [*steps(0, 5), *traceback(OOM if r == 11 else CLOSED)] for r in range(12)
    }
    assert blame(triage(**files, **{"train.py": [f'raise RuntimeError("x")\n{ILLEGAL}']})) == (
        "out_of_memory",
        11,
    )


def test_torchruns_error_files_are_ordered_by_time(triage):
    def error_file(last, when):
        extra = {"py_callstack": "\n".join(traceback(last)), "timestamp": str(when)}
        return json.dumps({"message": {"message": last, "extraInfo": extra}}).encode()

    files = [(CLOSED, 1767600000), ("KeyError: 1", 1767600009), (OOM, 1767600001)]
    assert blame(
        triage(**{f"attempt_0__{r}__error.json": error_file(*f) for r, f in enumerate(files)})
    ) == ("out_of_memory", 2)


CLEAN = (
    "\n".join(
        [
            *steps(0, 5),
            *traceback(CLOSED, "[rank0]: "),
            *traceback(OOM, "[rank1]: "),
            *traceback(CLOSED, "[rank2]: "),
        ]
    )
    + "\n"
)
SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "powershell": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "bom": CLEAN.encode("utf-8-sig"),
    "invalid bytes": CLEAN.encode().replace(b"loss", b"\xff\xfeloss"),
    "colour": CLEAN.replace("out of", "\x1b[1;31mout\x1b[0m of")
    .replace("[rank", "\x1b[2K[rank")
    .encode(),
    "bars": "".join(
        f"step 9: 10%|#| 1/10\rstep 10 loss 1\r{line}\n" for line in CLEAN.splitlines()
    ).encode(),
    "no-break spaces": CLEAN.replace(" ", "\xa0").encode(),
    "cut off": CLEAN[:-70].encode(),
    "rotated": b"\0" * 999 + CLEAN.encode(),
    "xz": lzma.compress(CLEAN.encode()),
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
}


@pytest.mark.parametrize("name", SAVED)
def test_the_way_a_file_was_saved_changes_nothing(triage, name):
    verdict = triage(**{"job.log": SAVED[name]})
    assert (blame(verdict), verdict.cause.line, str(verdict.cause.error)) == (
        ("out_of_memory", 1),
        13,
        OOM,
    )
    assert len(verdict.symptoms) == 1


def test_carriage_returns_as_the_only_line_ends(triage):
    verdict = triage(
        **{"job.log": ("\n".join(steps(0, 200)) + "\n" + CLEAN).replace("\n", "\r").encode()}
    )
    assert (blame(verdict), verdict.symptoms[0].ranks) == (("out_of_memory", 1), (0, 2))


def test_line_numbers_hold_across_chunks(triage):
    assert triage(*steps(0, 30_000), OOM).cause.line == 30_001


def test_a_broken_file_is_reported_and_what_it_held_still_counts(triage):
    whole = gzip.compress(
        (CLEAN + "".join(f"{n * 7919 % 10007}\n" for n in range(50_000))).encode()
    )
    assert blame(triage(**{"job.log.gz": whole[:-999]})) == ("out_of_memory", 1)
    assert "ended before" in triage.problems[0].reason


def test_memory_does_not_grow_with_distinct_errors():
    def peak(count):
        words = ("".join(chr(97 + int(digit)) for digit in str(n)) for n in range(count))
        tracemalloc.start()
        Job().read_log("log", (f"ValueError: {word}\n".encode() for word in words))
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(10)
    assert peak(15_000) < 8 << 20


@settings(max_examples=150)
@given(
    st.lists(
        st.sampled_from(
            [*CLEAN.splitlines(), *summary((1, "a", -9)), ASSERT, XID.format("Feb 31 99:00:00")]
        )
        | st.text(max_size=30)
    ),
    st.binary(max_size=9),
)
def test_any_log_gets_a_verdict(lines, junk):
    job = Job()
    job.read_log("log", ["\n".join(lines).encode() + junk])
    verdict = job.verdict()
    written = json.loads(as_json(verdicts.data(job, verdict)))
    count = len(re.split(rb"\r\n?|\n", "\n".join(lines).encode() + junk))
    for entry in filter(None, [written["cause"], *written["symptoms"]]):
        assert 1 <= entry["line"] <= count
        assert gpuerrors.from_dict(entry).condition == entry["condition"]
    # Whatever came before, a job whose last words are a failed assertion has failed.
    ended = Job()
    ended.read_log("log", ["\n".join(["start", *lines, ASSERT, ""]).encode()])
    assert ended.verdict().cause is not None
