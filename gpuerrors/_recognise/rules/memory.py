"""Allocators that ran out."""

import attrs

from gpuerrors._core.library import Meaning
from gpuerrors._core.tree import OutOfMemoryError
from gpuerrors._recognise.rule import GPU, Rule

ALLOCATOR = Meaning(
    OutOfMemoryError,
    "The framework's allocator found too little free device memory",
    "Use a smaller batch or sequence, or checkpoint activations. If much is reserved but unallocated, the pool is fragmented; if little is yours, nvidia-smi shows who else holds the card.",
)
_CACHE = Meaning(
    OutOfMemoryError,
    "The model leaves too little device memory for its cache",
    "Lower the maximum context length, raise the share of memory that the server may use, quantise, or spread the model over more GPUs.",
)
_ADVICE = r"consider |if (?:this|it|the|there)|to avoid|to prevent|avoid (?:cuda |gpu )?o|if you|in case of|may (?:cause|lead|result|run)|might |could (?:cause|lead)|can (?:cause|lead)|oom.kill|killed process|srun: |slurmstepd|was killed"

RULES = [
    Rule(
        ALLOCATOR,
        "cuda out of memory",
        "cuda_out_of_memory",
        "cuda outofmemory",
        unless=r"(?:avoid|prevent|if you|in case of|may cause|can cause|lead to).{0,40}cuda out",
    ),
    Rule(
        ALLOCATOR,
        "out of memory",
        "out-of-memory",
        "outofmemory",
        "out_of_memory",
        "out of gpu memory",
        "out of device memory",
        "out of vram",
        "cuda oom",
        "gpu oom",
        needs=GPU
        + r"|torch\.outofmemory|allocated so far|rmm|trt|device memory|cnmem|error code 2: outofmemory|resource_exhausted|encodesession",
        unless=_ADVICE
        + r"|dataloader|shared memory|java|host memory|cpu memory|cuda_error_out_of_memory|[-_]gpu/|retry_?on|no.out.of",
    ),
    Rule(
        ALLOCATOR,
        "out of memory while trying to allocate",
        "failed to allocate request for",
        "failed to allocate memory for requested buffer",
        "is smaller than requested bytes",
        "maximum pool size exceeded",
        "unable to allocate cuda",
        "failed to cuda calloc",
        "cudamalloc retry failed",
        "system is out of gpu",
        "memory allocation error on worker",
        "would exceed allowed memory",
        "ran out of gpu memory",
        "dst tensor is not initialized",
        unless=r"bytes on host|cpu",
    ),
    Rule(ALLOCATOR, "allocation on device", needs=r"error|exce|^\W*allocation on device"),
    Rule(ALLOCATOR, "failed to allocate memory", needs=r"resource ?_?exhausted|\[op:"),
    # On a MIG slice or in some containers, PyTorch fails while it writes its out-of-memory message.
    Rule(ALLOCATOR, "nvml_success == r ", needs=r"cudacachingallocator"),
    Rule(ALLOCATOR, "oom when allocating", unless=r"device:cpu|^\W*oom when allocating\W*$"),
    Rule(
        attrs.evolve(ALLOCATOR, vague=True),
        "failed to allocate",
        "unable to allocate",
        "could not allocate",
        "cannot allocate",
        "can't allocate",
        "couldn't allocate",
        "allocation failed",
        "alloc failed",
        "allocation failure",
        "error allocating",
        "could not be allocated",
        "allocation error",
        "failed to alloc ",
        "bad_alloc",
        needs=GPU + r"|(?:from|on) device|device memory|rmm",
        unless=r"host memory|pinned|cannot allocate memory$|errno|pods?\b|_failed|for an array|cuda_host",
    ),
    Rule(
        ALLOCATOR,
        "not enough",
        "insufficient",
        needs=r"(?:not enough|insufficient) (?:free |available |allocatable )?(?:(?:gpu|cuda|device|video) (?:memory|ram)|vram|memory (?:available )?on (?:the |your )?(?:gpu|device|accelerator))|(?:gpu|device) memory (?:is|was) (?:insufficient|not enough)",
        unless=_ADVICE,
    ),
    Rule(
        _CACHE,
        "no available memory for the cache blocks",
        "tokens that can be stored in kv cache",
        "larger than the available kv cache memory",
        "is less than desired gpu memory utilization",
        "try to increase --mem-fraction-static",
        "leave no gpu memory for the kv cache",
    ),
]
