"""What the launch trace costs a step, beside CUDA_LAUNCH_BLOCKING=1. Needs transformers.

Two processes can differ by more than the trace costs, so one process takes turns with and without
it. Launch blocking cannot be turned off, and has a process of its own.
"""

import os
import statistics
import subprocess
import sys

from timing import table

# name: steps in a round, rounds
STEPS = {
    "transformer": (2, 10),
    "short transformer": (2, 20),
    "launch-bound": (20, 90),
    "graph": (40, 10),
}


def steps():
    import torch
    import training
    import transformers

    import gpuerrors

    model = transformers.GPT2LMHeadModel(transformers.GPT2Config()).cuda()
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    tokens = torch.randint(50000, (16, 1024), device="cuda")

    def transformer(batch=tokens):
        optimiser.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(batch, labels=batch).loss
        loss.backward()
        optimiser.step()

    def captured():
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            training.step()
        return graph.replay

    training.step()
    plain = dict(
        zip(
            STEPS,
            (transformer, lambda: transformer(tokens[:4]), training.step, captured()),
            strict=True,
        )
    )
    gpuerrors.start_trace()
    return {"plain": plain, "traced": plain | {"graph": captured()}}


def serve():
    """Times the step that each line of input names, to its end on the GPU."""
    import torch
    from training import median_microseconds

    import gpuerrors

    known = steps()
    for line in sys.stdin:
        way, name = line.strip().split(",")
        gpuerrors.start_trace() if way == "traced" else gpuerrors.stop_trace()

        def whole_step(step=known[way][name]):
            step()
            torch.cuda.synchronize()

        count = STEPS[name][0]
        median_microseconds(whole_step, count // 2)  # the switch has left the caches cold
        print(median_microseconds(whole_step, count), flush=True)


def ask(worker, way, name):
    print(f"{way},{name}", file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def main():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    usual, blocking = (
        subprocess.Popen([sys.executable, __file__, "serve"], env=os.environ | more, **pipes)
        for more in ({}, {"CUDA_LAUNCH_BLOCKING": "1"})
    )
    ways = {"plain": "plain", "traced": "traced", "plain, again": "plain"}
    for name, (_, count) in STEPS.items():
        rounds = [
            {label: ask(usual, way, name) for label, way in ways.items()} for _ in range(count + 1)
        ]
        times = {label: statistics.median(each[label] for each in rounds[1:]) for label in ways}
        times["CUDA_LAUNCH_BLOCKING=1"] = statistics.median(
            ask(blocking, "plain", name) for _ in range(count // 3)
        )
        table(f"A {name} step", times, "us")
    usual.communicate(), blocking.communicate()


serve() if sys.argv[1:] else main()
