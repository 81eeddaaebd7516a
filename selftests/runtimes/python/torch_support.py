# SPDX-License-Identifier: GPL-2.0-only
"""What the tests of both PyTorch allocators share."""

import torch
from torch import nn


def train():
    """Return a small network's losses and weights. torch.optim is slow to import in a guest."""
    torch.manual_seed(1)
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2),
                          nn.Flatten(), nn.Linear(8 * 7 * 7, 10))
    images, labels = torch.randn(8, 3, 16, 16), torch.randint(10, (8,))
    losses = []
    for _ in range(3):
        model.zero_grad()
        loss = nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        with torch.no_grad():
            for weights in model.parameters():
                weights -= 0.02 * weights.grad
        losses.append(loss.item())
    assert losses[-1] < losses[0]
    return losses, list(model.parameters())


def profiled_bytes(make):
    """What the profiler sees allocated and freed, when a tensor is made and dropped."""
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        make()
    return [event.nbytes() for event in profile.kineto_results.events() if event.nbytes()]


class Rows(torch.utils.data.Dataset):
    """Row n is full of n. Workers wait at the gate, so that the parent can go first."""

    def __init__(self, rows):
        self.rows = rows
        self.gate = torch.multiprocessing.Event()

    def __len__(self):
        return 32

    def __getitem__(self, index):
        self.gate.wait()
        row = self.rows[index].clone()
        self.rows[index].fill_(-5)
        return row


def check_forked_workers(place, **options):
    """Return the batches that workers read while the parent changed, freed and reused memory."""
    def table():
        return torch.arange(32.0).unsqueeze(1).repeat(1, 20_000)

    # Small tensors, views of a large one, and tensors that the parent leaves alone.
    dataset = Rows([place(row.clone()) for row in table()[:12]] + list(place(table())[12:24]) +
                   [place(row.clone()) for row in table()[24:]])
    batches = iter(torch.utils.data.DataLoader(dataset, batch_size=8, num_workers=2, timeout=600,
                                               multiprocessing_context="fork", **options))
    for row in dataset.rows[:24]:
        row.fill_(-1)
    untouched, dataset.rows = dataset.rows[24:], None
    reused = [place(torch.full((size,), -2.0)) for size in [20_000] * 12 + [32 * 20_000]]
    dataset.gate.set()
    batches = list(batches)
    assert torch.equal(torch.cat(batches), table())
    assert torch.equal(torch.stack(untouched), table()[24:])
    assert all((tensor == -2).all() for tensor in reused)
    return batches
