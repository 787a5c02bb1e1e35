"""One layer from Python: Find, immediate mode, all three directions and the bias."""

import numpy as np

import mdriver

random = np.random.default_rng(0)
x = random.uniform(-1, 1, (4, 8, 20, 20)).astype(np.float32)
w = random.uniform(-1, 1, (16, 8, 3, 3)).astype(np.float32)
b = random.uniform(-1, 1, 16).astype(np.float32)

conv = mdriver.Convolution(padding=1, stride=2)
print("y is", conv.output_shape(x.shape, w.shape))

with mdriver.Handle() as handle:
    layer = handle.layer(conv, x, w)

    # Find, then run the fastest algorithm on NumPy arrays.
    best = layer.forward.find(workspace_limit=1 << 20)[0]
    print(f"{best.name} takes {best.time_ms:.3f} ms on {handle.name}")
    y = layer.forward.run(x, w, algorithm=best.algorithm)

    # Immediate mode, on device buffers: list, compile ahead, run.
    dy, w_buffer = handle.to_device(y), handle.to_device(w)
    solution = layer.backward_data.solutions()[0]
    layer.backward_data.compile(solution)
    workspace = handle.workspace(layer.backward_data.workspace_size(solution))
    dx = layer.backward_data.run(dy, w_buffer, solution=solution, workspace=workspace).numpy()

    # The weight gradient in two halves, accumulated with beta.
    dw = layer.backward_weights.run(y, x, alpha=0.5)
    layer.backward_weights.run(y, x, out=dw, alpha=0.5, beta=1)

    biased = handle.add_bias(y.copy(), b)
    db = handle.bias_gradient(y)

# With dy = y, all three are the same inner product.
np.testing.assert_allclose([(dx * x).sum(), (dw * w).sum()], (y * y).sum(), rtol=1e-4)
np.testing.assert_allclose(biased, y + b[:, None, None], atol=1e-6)
np.testing.assert_allclose(db, y.sum((0, 2, 3)), atol=1e-3)
print("the gradients agree")
