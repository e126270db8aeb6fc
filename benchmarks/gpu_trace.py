"""What the launch trace costs a training step, beside CUDA_LAUNCH_BLOCKING=1. Needs transformers."""

import os
import statistics
import subprocess
import sys

from timing import table

RUNS = {
    "plain": ([], {}),
    "plain again": ([], {}),
    "traced": ([sys.executable, "-m", "gpuerrors", "run", "--trace", "--"], {}),
    "traced again": ([sys.executable, "-m", "gpuerrors", "run", "--trace", "--"], {}),
    "CUDA_LAUNCH_BLOCKING=1": ([], {"CUDA_LAUNCH_BLOCKING": "1"}),
}
COUNTS = {"transformer": 3, "launch-bound": 40, "graph": 40}
ROUNDS = 15


def steps():
    import torch
    import training
    import transformers

    model = transformers.GPT2LMHeadModel(transformers.GPT2Config()).cuda()
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    tokens = torch.randint(50000, (8, 1024), device="cuda")

    def transformer():
        optimiser.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimiser.step()

    training.step()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        training.step()
    return dict(zip(COUNTS, (transformer, training.step, graph.replay), strict=True))


def serve():
    """Times the step that each line of input names, to its end on the GPU."""
    import torch
    from training import median_microseconds

    known = steps()
    for name in map(str.strip, sys.stdin):
        step = known[name]
        took = median_microseconds(
            lambda step=step: (step(), torch.cuda.synchronize()), COUNTS[name]
        )
        print(took, flush=True)


def ask(worker, name):
    print(name, file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def main():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    workers = {
        label: subprocess.Popen(
            [*lead, sys.executable, __file__, "serve"], env=os.environ | more, **pipes
        )
        for label, (lead, more) in RUNS.items()
    }
    for name in COUNTS:
        rounds = [
            {label: ask(worker, name) for label, worker in workers.items()}
            for _ in range(ROUNDS + 1)
        ]
        table(
            f"A {name} step",
            {label: statistics.median(each[label] for each in rounds[1:]) for label in RUNS},
            "us",
        )
    for worker in workers.values():
        worker.communicate()


serve() if sys.argv[1:] else main()
