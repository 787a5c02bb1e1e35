"""A small model with a layer of each kind, and a step of training. As a program, it takes a device."""

import sys

import torch
from torch import nn
from torch.nn import functional


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 4, 3, stride=2, padding=1, bias=False)
        self.blocks = nn.ModuleList(nn.Sequential(nn.Conv2d(4, 4, 1), nn.BatchNorm2d(4), nn.ReLU()) for _ in range(2))
        self.pool, self.widen = nn.MaxPool2d(2), nn.Linear(4, 8)
        self.recurrent = nn.GRU(8, 6, batch_first=True)
        self.norm, self.rms = nn.LayerNorm(6), nn.RMSNorm(6)

    def forward(self, x):
        x = self.stem(x)
        for block in self.blocks:
            x = x + block(x)
        x = functional.gelu(self.widen(self.pool(x).flatten(2).transpose(1, 2).contiguous()))
        x = self.recurrent(functional.dropout(x, 0.25).float())[0]
        return self.rms(self.norm(x)).log_softmax(-1)


def step(device="cpu", autocast=False):
    torch.manual_seed(0)
    model = Net().to(device, memory_format=torch.channels_last)
    x = torch.randn(2, 3, 8, 12, device=device).contiguous(memory_format=torch.channels_last)
    with torch.autocast(device, torch.bfloat16, enabled=autocast):
        y = model(x)
    y.backward(torch.ones_like(y))
    return model, y


if __name__ == "__main__":
    model, y = step(sys.argv[1], autocast=True)
    torch.optim.AdamW(model.stem.parameters()).step()
    print(f"{y.sum().item():.2f}")
    print("on stderr", file=sys.stderr)
    sys.exit(7)
