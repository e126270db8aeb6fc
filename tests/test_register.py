"""Somebody else's library. Each test has a process of its own, since registering is for good."""

import json
import pickle
import textwrap
from enum import IntEnum

import pytest
from support import ROOT, cli, python

import gpuerrors
from gpuerrors import Library, Meaning

ACME = """
import gpuerrors
from enum import IntEnum
class Status(IntEnum):
    ACME_OK = 0
    ACME_NO_MEMORY = 1
    ACME_FAILED = 2
    ACME_ODD = -3
class PoolError(gpuerrors.OutOfMemoryError): pass
LIBRARY = gpuerrors.Library(
    name="acme",
    statuses=Status,
    meanings={
        Status.ACME_NO_MEMORY: gpuerrors.Meaning(PoolError, "The pool is empty", "Grow it."),
        Status.ACME_FAILED: gpuerrors.Meaning(gpuerrors.ExecutionFailedError, "It did not run", vague=True),
    },
    title="Acme",
    last_error=lambda: b"slot 7 ",
)
"""


def registered(code):
    return python(
        ACME
        + textwrap.dedent("""
            import pickle, pytest
            from gpuerrors import testing
            assert gpuerrors.parse("failed: ACME_NO_MEMORY") is None
            acme = gpuerrors.register(LIBRARY)
        """)
        + textwrap.dedent(code)
    )


def test_its_errors_are_typed_diagnosed_and_recognised():
    registered("""
        assert acme.check(0) is acme.from_status(Status.ACME_OK) is None and acme.Status is Status
        with pytest.raises(PoolError) as caught:
            acme.check(1, "reserve")
        error = caught.value
        assert isinstance(error, acme.StatusError) and error.status is Status.ACME_NO_MEMORY
        assert (error.detail, error.hint, error.action) == ("slot 7", "Grow it.", "reduce_memory")
        twin = pickle.loads(pickle.dumps(error))
        assert (type(twin), twin.info) == (type(error), error.info)
        assert {acme.from_status(code).condition for code in (-3, 99)} == {"unknown"}
        with testing.dead_context(), pytest.raises(gpuerrors.IllegalAccessError):
            acme.errcheck(2, None, ())
        with pytest.raises(PoolError), gpuerrors.guard():
            raise RuntimeError("failed: ACME_NO_MEMORY")
        assert gpuerrors.parse("acme error 2").status is Status.ACME_FAILED
        with pytest.raises(acme.StatusError):
            gpuerrors.check((Status.ACME_FAILED, None))
        with pytest.raises(TypeError, match="of acme, not of cublas"):
            gpuerrors.cublas.check(Status.ACME_FAILED)
    """)


def test_everyday_names_count_only_after_the_librarys():
    registered("""
        Plain = IntEnum("Plain", {"SUCCESS": 0, "TIMEOUT": 1, "OUT_OF_MEMORY": 2})
        store = gpuerrors.register(gpuerrors.Library("store", Plain, {}, last_error=lambda: 1 / 0))
        assert gpuerrors.parse("request failed: TIMEOUT") is gpuerrors.parse("store error 404") is None
        assert gpuerrors.parse("stored TIMEOUT") is None
        assert gpuerrors.parse("store_get failed: TIMEOUT").status is Plain.TIMEOUT
        with pytest.raises(store.StatusError):
            store.check(1)
    """)


@pytest.mark.parametrize("status", [1, "ACME_NO_MEMORY"])
def test_a_stored_error_opens_where_the_library_is_unknown(status):
    pickled, data = registered(f"""
        import json
        error = acme.from_status({status!r})
        print(pickle.dumps(error).hex(), json.dumps(error.to_dict()), sep="\\n")
    """).splitlines()
    for error in (pickle.loads(bytes.fromhex(pickled)), gpuerrors.from_dict(json.loads(data))):
        assert type(error) is gpuerrors.OutOfMemoryError
        assert (error.library, error.status.name, error.status) == ("acme", "ACME_NO_MEMORY", 1)
        assert error.code == json.loads(data)["code"] and "ACME_NO_MEMORY" in gpuerrors.report(
            error
        )
        assert pickle.loads(pickle.dumps(error.info)) == error.info


class Status(IntEnum):
    OK = 0
    BAD = 1


BAD = Meaning(gpuerrors.InternalError, "Bad")


@pytest.mark.parametrize("name", ["cudnn", "CUDNN", "cuda", "cublaslt", "xid", "DeviceError"])
def test_a_name_that_is_taken(name):
    with pytest.raises(ValueError, match="taken"):
        gpuerrors.register(Library(name, Status, {}))


@pytest.mark.parametrize(
    ("make", "refusal"),
    [
        (lambda: Library("a.b", Status, {}), ValueError),
        (lambda: Library("a", dict, {}), TypeError),
        (lambda: Library("a", Status, {Status.OK: BAD}), ValueError),
        (lambda: Library("a", Status, {gpuerrors.cufft.Status(1): BAD}), ValueError),
        (lambda: Library("a", Status, {Status.BAD: "bad"}), TypeError),
        (lambda: Meaning(KeyError, "Bad"), TypeError),
        (lambda: Meaning(gpuerrors.OutOfMemoryError, "Bad", sticky=True), ValueError),
        (lambda: Meaning(gpuerrors.InternalError, "Bad", action="pray"), ValueError),
    ],
)
def test_a_wrong_description_fails_at_once(make, refusal):
    with pytest.raises(refusal):
        make()


def test_the_commands_load_entry_points_and_the_library_does_not(tmp_path):
    (tmp_path / "acme_errors.py").write_text(ACME + "print('chatter')")
    (tmp_path / "quits.py").write_text("raise SystemExit(9)")
    (folder := tmp_path / "acme-1.0.dist-info").mkdir()
    (folder / "METADATA").write_text("Name: acme\nVersion: 1.0\n")
    (folder / "entry_points.txt").write_text(
        "[gpuerrors.libraries]\nabsent = nowhere:LIBRARY\nquits = quits:LIBRARY\n"
        "wrong = os:sep\nacme = acme_errors:LIBRARY\n"
    )
    installed = {"PYTHONPATH": f"{ROOT}:{tmp_path}"}
    for query in (["acme", "1"], ["acme_no_memory"]):
        child = cli("explain", "--json", *query, **installed)
        assert (child.returncode, json.loads(child.stdout)["matches"][0]["hint"]) == (0, "Grow it.")
        assert child.stderr.count("is broken") == 3
    assert "[Acme]" in cli("explain", "acme", "2", **installed).stdout
    assert (
        "The pool is empty"
        in cli("triage", "-", input=b"stop: ACME_NO_MEMORY\n", **installed).stdout
    )
    assert (
        python("import gpuerrors; print(gpuerrors.parse('ACME_NO_MEMORY'))", **installed)
        == "None\n"
    )
