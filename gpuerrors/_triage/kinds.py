"""What kind of failure a line reports, and how strong a claim it has to be the cause."""

import re
from enum import IntEnum

import attrs

from gpuerrors import _registry
from gpuerrors._core.error import KINDS
from gpuerrors._core.library import Meaning
from gpuerrors._core.tree import ForeignError
from gpuerrors._model import Action, Weight
from gpuerrors._recognise import text


class Tier(IntEnum):
    ECHO = 0  # says only that something else failed
    SYMPTOM = 1
    WEAK = 2
    KILLED = 3
    VAGUE = 4
    HOST_MEMORY = 5
    CAUSE = 6
    HARDWARE = 7


@attrs.frozen
class Kind:
    tier: Tier
    condition: str
    name: str  # errors of one name fold together
    meaning: Meaning | None = None  # None for a GPU failure, which the parser explains
    weight: Weight = Weight.MENTION
    fatal: bool = False  # no process goes on from it
    warning: bool = False

    @property
    def ends_job(self) -> bool:
        """The scheduler's, the kernel's or a launcher's word, rather than the program's."""
        return self.fatal and self.meaning is not None and self.tier > Tier.ECHO


def foreign(tier: Tier, description: str, hint: str, action: Action, fatal: bool = True) -> Kind:
    meaning = Meaning(ForeignError, description, hint, action=action)
    return Kind(tier, "foreign", description, meaning, fatal=fatal)


def _symptom(condition: str, description: str) -> Kind:
    hint = "This rank is a bystander: the cause is on a rank that failed or fell silent earlier."
    return Kind(Tier.SYMPTOM, condition, description, Meaning(KINDS[condition], description, hint))


def _exception(hint: str, action: Action, tier: Tier = Tier.CAUSE) -> Kind:
    return foreign(tier, "A Python exception, not a GPU failure", hint, action, fatal=False)


EXCEPTION = _exception("It will recur if the job is requeued as it is.", Action.fix_call)
_SECONDARY = _exception("It usually follows another failure.", Action.investigate, Tier.WEAK)
_WRAPPER = attrs.evolve(_SECONDARY, tier=Tier.ECHO)
HOST_MEMORY = foreign(
    Tier.HOST_MEMORY,
    "The host ran out of memory, and a process was killed",
    "This is RAM, not the GPU: ask for more, or use fewer data-loader workers.",
    Action.reduce_memory,
)
STOPPED = foreign(
    Tier.KILLED,
    "The scheduler stopped the job: a time limit, a pre-emption or an eviction",
    "Requeue it from the last checkpoint, with more time if it ran out.",
    Action.retry,
)
NODE_FAILED = foreign(
    Tier.HOST_MEMORY, "A node failed", "Requeue the job without it.", Action.replace_device
)
CANCELLED = foreign(Tier.ECHO, "The job was cancelled", "See who sent the signal.", Action.retry)

_KILLED_FOR_MEMORY = re.compile(
    r"oom-kill(?:er)?:|Detected [1-9]\d* oom.kill|[Oo]ut of memory: Kill|OOMKilled"
    r"|exceeded (?:job )?memory limit|node running low on memory|task \d+: Out Of Memory"
)
# The first that matches decides.
_NOT_THE_GPU = [
    (HOST_MEMORY, _KILLED_FOR_MEMORY.pattern),
    (NODE_FAILED, r"CANCELLED AT .* DUE TO NODE FAILURE|Node failure on"),
    (
        STOPPED,
        r"CANCELLED AT .* DUE TO (?:TIME|PREEMPT|JOB REQ)"
        r"|job killed: walltime|DeadlineExceeded$",
    ),
    (CANCELLED, r"CANCELLED AT |SignalException|^KeyboardInterrupt|Received .*death signal"),
    (
        _symptom("timeout", "A rank waited too long for the others"),
        r"(?:gloo|c10d|Dist\w+Error|[Ss]tore|Rendezvous).*(?:[Tt]imed out|Timeout)|Socket Timeout"
        r"|failed to pass monitoredBarrier|Timed out waiting \d+ms for",
    ),
    (
        _symptom("communication", "A peer closed its connection"),
        r"Connection closed by peer|Rendezvous(?:Closed|Connection)Error"
        r"|(?:gloo|c10d|TCPStore|Dist\w+Error).*"
        r"(?:reset by peer|Broken pipe|Read error|[Ff]ailed to recv|was likely closed)",
    ),
]
_PATTERNS = [(kind, re.compile(pattern)) for kind, pattern in _NOT_THE_GPU]
_WRAPS = re.compile(
    r"ChildFailedError|Process(?:Raised|Exited)Exception|RayTaskError|TrainingFailedError"
    r"|Caught \w+ in |EngineDeadError|EngineGenerateError|Engine core init|See root cause"
    r"|SystemExit|Worker failed with error|died unexpectedly"
    r"|ActorDiedError|RayActorError|CancelledError"
)
_FOLLOWS = re.compile(
    r"BrokenPipeError|EOFError|BrokenProcessPool|CalledProcessError|DataLoader worker \(pid|: *$"
)

_EXCEPTIONS = [
    (_WRAPPER, _WRAPS),
    (
        _exception("The host ran out of memory: this is RAM, not the GPU.", Action.reduce_memory),
        re.compile(r"^[\w.]*MemoryError|DefaultCPUAllocator|Cannot allocate memory|std::bad_alloc"),
    ),
    (
        _exception("A disk or quota is full.", Action.fix_environment),
        re.compile("No space left on device|Disk quota exceeded"),
    ),
    (
        _exception("A network or file server failed, which may pass.", Action.retry),
        re.compile(r"^[\w.]*(?:ReadTimeout|ConnectTimeout|ConnectionError)|Stale file handle"),
    ),
    (_SECONDARY, _FOLLOWS),
]

_PEER_TROUBLE = ("communication", "timeout", "not_ready")
_NO_DIGITS = str.maketrans("", "", "0123456789")
_CODES = re.compile(r"(?:rror|tatus|ode|ailure|\):|[Xx]id)[ :=#(\[]{1,3}(\d+)")
_CACHED_SHAPES = 4096
_by_shape: dict[tuple[object, ...], Kind | None] = {}


def shape(body: str) -> str:
    return body.translate(_NO_DIGITS)


def looks_like_failure(body: str) -> bool:
    return "rror" in body or "xception" in body


def classify(body: str, is_exception: bool) -> Kind | None:
    """Lines that differ only in numbers other than a status are of one kind."""
    key = (shape(body), is_exception, *_CODES.findall(body))
    if key not in _by_shape:
        if len(_by_shape) >= _CACHED_SHAPES:
            _by_shape.clear()
        _by_shape[key] = _classify(body, is_exception)
    return _by_shape[key]


def _classify(body: str, is_exception: bool) -> Kind | None:
    reading = text.read(body)
    # A user's own ValueError is a Python exception, whatever status it quotes.
    if (
        reading
        and reading.info.library
        and re.match(r"(?:Value|Key|Type)Error: (?![A-Z_]+: )", body)
    ):
        return EXCEPTION
    if reading and reading.weight > Weight.NOTICE and not _KILLED_FOR_MEMORY.search(body):
        return _of_gpu(reading, is_exception)
    for kind, pattern in _PATTERNS:
        if pattern.search(body):
            return kind
    if reading and (is_exception or reading.weight is Weight.MENTION):
        return _of_gpu(reading, is_exception)
    if not is_exception:
        return None
    return next((kind for kind, pattern in _EXCEPTIONS if pattern.search(body)), EXCEPTION)


def _of_gpu(reading: text.Reading, is_exception: bool) -> Kind:
    info, weight = reading.info, reading.weight
    name = info.description or info.condition
    library = _registry.find(info.library)
    is_collective = library and library.particulars.is_collective
    if weight is Weight.HARDWARE:
        tier = Tier.HARDWARE
    elif library and info.status and info.status.name in library.particulars.local_failures:
        tier = Tier.VAGUE if weight < Weight.SPECIFIC else Tier.CAUSE  # this rank's own failure
    elif weight < Weight.WARNED and (is_collective or info.condition in _PEER_TROUBLE):
        tier = Tier.SYMPTOM
    elif "(Xid" in name or weight is Weight.VAGUE or (is_exception and weight < Weight.VAGUE):
        tier = Tier.VAGUE  # a program's Xid only mirrors the error in its own log
    else:
        tier = Tier.WEAK if weight < Weight.VAGUE else Tier.CAUSE
    fatal = info.sticky or tier is Tier.HARDWARE
    return Kind(
        tier,
        info.condition,
        name,
        None,
        weight,
        fatal,
        weight is Weight.WARNED and not is_exception,
    )
