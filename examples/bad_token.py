"""A token id past the vocabulary. Needs a GPU, PyTorch and transformers."""

import torch
from transformers import GPT2Config, GPT2LMHeadModel

model = GPT2LMHeadModel(GPT2Config()).cuda()
batches = torch.randint(50257, (3, 4, 32), device="cuda")
batches[2, 0, 5] = 50257

for batch in batches:
    loss = model(batch, labels=batch).loss
    loss.backward()
    print(loss.item())
