"""What programs do besides calling a model. Each habit multiplies matrices of its own size."""

import threading

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


def linear(width):
    return nn.Linear(width, width, bias=False)


def in_inference_mode():
    with torch.inference_mode():
        return linear(11)(torch.ones(2, 11))


def without_a_device():
    with torch.device("meta"):
        y = linear(12)(torch.ones(2, 12))
    return torch.tensor(y.shape)


def in_a_thread():
    results = []
    thread = threading.Thread(target=lambda: results.append(linear(13)(torch.ones(2, 13))))
    thread.start()
    thread.join()
    return results[0]


def in_a_loaders_worker():
    loader = torch.utils.data.DataLoader(
        [0], num_workers=1, collate_fn=lambda _: torch.ones(2, 14) @ torch.ones(14, 14)
    )
    return next(iter(loader))


def compiled():
    model = torch.compile(linear(15), fullgraph=True, backend="eager")
    assert list(model.state_dict()) == ["_orig_mod.weight"]
    return model(torch.ones(2, 15))


def with_a_checkpoint():
    x = torch.ones(2, 16, requires_grad=True)
    checkpoint(nn.Sequential(linear(16), nn.Tanh()), x, use_reentrant=False).sum().backward()
    return x.grad


def exported():
    return torch.tensor(len(torch.export.export(linear(17), (torch.ones(2, 17),)).graph.nodes))


def with_sparse_tensors():
    return torch.eye(2).to_sparse() @ torch.ones(2, 18)


def in_a_fused_encoder():
    with torch.no_grad():
        return nn.TransformerEncoderLayer(20, 2, 20, batch_first=True).eval()(torch.randn(1, 2, 20))


def on_packed_sequences():
    packed = nn.utils.rnn.pack_sequence([torch.ones(3, 21), torch.ones(2, 21)])
    return nn.LSTM(21, 5)(packed)[0].data


def in_an_optimizers_closure():
    model = linear(22)
    torch.optim.SGD(model.parameters(), 0.1).step(lambda: model(torch.ones(2, 22)).sum().backward())
    return model.weight


def traced_by_torchscript():
    return torch.jit.trace(nn.Conv2d(23, 1, 1), torch.ones(1, 23, 1, 1))(torch.randn(1, 23, 1, 1))


def with_a_reentrant_checkpoint():
    x = torch.ones(3, 2, 24, requires_grad=True)
    checkpoint(nn.GRU(24, 5), x, use_reentrant=True)[0].sum().backward()
    return x.grad


def with_lengths_in_tensors():
    return nn.CTCLoss()(torch.zeros(4, 2, 26), torch.ones(2, 2).long(), torch.tensor([4, 3]), torch.tensor([2, 1]))


torch.manual_seed(0)
for habit in (
    *(in_inference_mode, without_a_device, in_a_thread, in_a_loaders_worker, compiled, with_a_checkpoint, exported),
    *(with_sparse_tensors, in_a_fused_encoder, on_packed_sequences, in_an_optimizers_closure, traced_by_torchscript),
    *(with_a_reentrant_checkpoint, with_lengths_in_tensors),
):
    print(habit.__name__, f"{habit().abs().sum().item():.2f}")
