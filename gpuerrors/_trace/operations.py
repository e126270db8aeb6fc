"""What an assertion means in each kind of kernel that checks its indices."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gpuerrors._core import frames
from gpuerrors._model import Info, Launch
from gpuerrors._trace.record import Site


class Operation(NamedTuple):
    pattern: str  # of the kernel's name, or of the framework's function that launched it
    description: str
    hint: str


_EMBEDDING = Operation(
    r"embedding",
    "An embedding was given an index past its table",
    "Each index must be from 0 to the table's rows less one. For tokens, the vocabulary is larger than the table; for positions, the sequence is longer than the model allows.",
)
# By the words of the call, which only suggest what the table is for.
_TABLES = {
    r"(?<![a-z])(?:pos|positions?|positional|wpe)(?![a-z])": "Its name suggests positions, so the sequence is longer than the table: truncate the input, or build the model with more positions (max_position_embeddings, n_positions).",
    r"token_?type|segment": "Its name suggests segments: most models have one or two, so check token_type_ids against type_vocab_size.",
    r"(?<![a-z])(?:tok|tokens?|wte|words?|vocab)(?![a-z])": "Its name suggests tokens, so an id is negative or past the vocabulary. After adding tokens, resize the table (resize_token_embeddings); -100 belongs in labels, never in inputs.",
}
_OPERATIONS = (
    _EMBEDDING,
    Operation(
        r"nll_?loss|(?<!binary_)cross_entropy|multi_?margin",
        "A class label is outside the range of the classes",
        "Each label must be from 0 to the number of logits less one, or the ignore_index (-100). Look for labels that count from 1, padding of -1, or a head with too few outputs (num_labels).",
    ),
    Operation(
        r"binary_cross_entropy",
        "A binary cross-entropy was given a value outside 0 to 1",
        "Both its input and its target must be probabilities, and NaN is not one. For logits, use binary_cross_entropy_with_logits.",
    ),
    Operation(
        r"scatter(?!_gather)|internal_kernel<true",
        "A scatter was given an index past its destination",
        "Each index must be from 0 to the destination's size along `dim`, less one. For one_hot, that size is num_classes.",
    ),
    Operation(
        r"(?<!scatter_)(?<!vectorized_)gather|internal_kernel<false",
        "A gather was given an index past its source",
        "Each index must be from 0 to the source's size along `dim`, less one: it cannot be negative, so mask padding such as -100 first.",
    ),
    Operation(
        r"index|vectorized_gather",
        "A tensor was indexed or gathered past its end",
        "Compare the smallest and largest index with the size of the dimension that they index.",
    ),
)
_ANY_ASSERTION = "The assertion's text is on stderr. Check the values that this call was given; on the CPU, the same call names the bad one."
_ANY_ACCESS = "Check this kernel's indices and masks, and the sizes, types and lifetimes of the buffers that it was given."
_COMPILED = "The kernel was compiled from several lines: the assertion gives the limit that was passed, and TORCH_COMPILE_DISABLE=1 the very line."
_CANDIDATES = "To settle which it was, run again with CUDA_LAUNCH_BLOCKING=1 under the trace."


def takes_indices(symbol: str) -> bool:
    return bool(re.search(r"index|gather|scatter|embedding|loss|entropy|assert", symbol, re.I))


def advice(info: Info, launch: Launch, stack: Sequence[Site]) -> dict[str, str]:
    if not launch.certain:
        return {"hint": _CANDIDATES}
    if launch.kernel is None:
        return {
            "hint": "Its name is not in the record. A graph's kernels are only there if it was captured under the trace."
        }
    if info.condition != "device_assert":
        return {"hint": _ANY_ACCESS}
    operation = _operation(launch)
    if operation is None:
        return {"hint": _ANY_ASSERTION}
    hint = operation.hint
    if any(frames.is_generated(frame.file) for frame in launch.stack):
        hint = f"{hint} {_COMPILED}"
    elif operation is _EMBEDDING:
        hint = _table_hint(stack) or hint
    return {"description": operation.description, "hint": hint}


def _operation(launch: Launch) -> Operation | None:
    """The function first: one kernel serves both an embedding and a gather."""
    innermost = launch.stack[-1] if launch.stack else None
    function = innermost.function if innermost and frames.is_frameworks(innermost.file) else ""
    # Anybody's kernel may be named scatter, and assert something else.
    kernel = (
        launch.kernel if re.search(r"at::native|^triton_\w+_fused", launch.kernel or "") else ""
    )
    for name in (function, kernel or ""):
        found = [each for each in _OPERATIONS if re.search(each.pattern, name, re.I)]
        if len(found) > 1 and name.startswith("triton_"):  # fused, so it could be either
            return None
        if found:
            return found[0]
    return None


def _table_hint(stack: Sequence[Site]) -> str | None:
    telling = frames.telling([site.frame for site in stack])
    site = next((site for site in reversed(stack) if site.frame is telling), None)
    if site is None or site.column is None:
        return None
    line = frames.source(site.frame).encode()
    call = line[site.column :].decode(errors="replace")
    table = call.partition("(")[0]
    return next((hint for words, hint in _TABLES.items() if re.search(words, table, re.I)), None)
