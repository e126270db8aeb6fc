"""A token id past the vocabulary. Needs a GPU, PyTorch and transformers."""

import torch
from transformers import GPT2Config, GPT2LMHeadModel

model = GPT2LMHeadModel(GPT2Config(vocab_size=1000, n_layer=2)).cuda()
batches = torch.randint(1000, (3, 4, 32), device="cuda")
batches[2, 0, 5] = 1000

for batch in batches:
    loss = model(batch, labels=batch).loss
    loss.backward()
