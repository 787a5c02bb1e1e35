"""Measures each mathematical function's worst error in ulps, against the C library's long double.

python -m tests.language.accuracy [POINTS [OPTION ...]] prints the table, with options such as --backend cuda.
"""

import ctypes
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.language.kernel import solver_text

WIDE = np.longdouble
PI = 4 * np.arctan(WIDE(1))


class _LongDouble(ctypes.c_longdouble):
    """ctypes would round its own type to a Python float."""


def _of_libm(name):
    function = ctypes.CDLL("libm.so.6")[name]
    function.restype = _LongDouble

    def call(*arrays):
        rows = zip(*((_LongDouble * len(array)).from_buffer_copy(array) for array in arrays), strict=True)
        return np.frombuffer(b"".join(bytes(function(*row)) for row in rows), WIDE)

    return call


def _sinpi(x):
    whole = np.rint(x)
    return np.where(x == whole, x * 0, np.sin(PI * (x - whole)) * (1 - 2 * np.abs(np.fmod(whole, 2))))


UNARY = {
    **{name: getattr(np, name) for name in ["sqrt", "cbrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p"]},
    **{
        name: getattr(np, name)
        for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh", "fabs", "floor", "ceil", "trunc", "rint"]
    },
    **{f"a{name}": getattr(np, f"arc{name}") for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]},
    **{name: _of_libm(f"{name}l") for name in ("erf", "erfc", "exp10", "round")},
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "normcdf": lambda x: _of_libm("erfcl")(-x / np.sqrt(WIDE(2))) / 2,
    "sinpi": _sinpi,
    "cospi": lambda x: _sinpi(0.5 - np.abs(np.fmod(x, 2))) + 0,
}
BINARY = {name: _of_libm(f"{name}l") for name in ("pow", "atan2", "hypot", "fmod", "remainder", "fdim")}
NAMES = [*UNARY, *BINARY]

_CALLS = ", ".join(f"{name}(a, b)" if name in BINARY else f"{name}(a)" for name in NAMES)
SOURCE = f"""
#include <cmath>

template <class Real> __device__ void evaluate(const Real* points, Real* results, int i, int count) {{
    const Real a = points[2 * i], b = points[2 * i + 1];
    const Real values[] = {{{_CALLS}}};
    for (Real value : values) results[i] = value, results += count;
}}

__global__ void evaluate_all(const double* points, double* results, int count) {{
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    evaluate(points, results, i, count);
    evaluate((const float*)(points + 2 * count), (float*)(results + {len(NAMES)} * count), i, count);
}}
"""


def points_of(kind, count):
    """Every pair of special values, then any bits, then ordinary sizes, then what is hard for some function."""
    random, limits = np.random.default_rng(1), np.finfo(kind)
    special = [0, limits.smallest_subnormal, limits.tiny, 0.5, 1, 2, 3, 2.5, limits.max, np.inf, np.nan]
    special = np.array([*special, *(-value for value in special)], kind)
    share, reach = count // 8, np.log(limits.max)
    signs, edges = random.choice([-1, 1], (share, 2)), random.choice([0.5, 0.55, 1, 2], (share, 1))
    bases = np.exp(random.uniform(-1, 1, share) * random.choice([0.4, 10], share))
    parts = (
        np.stack(np.meshgrid(special, special), -1).reshape(-1, 2),
        np.frombuffer(random.bytes(2 * share * limits.bits // 8), kind).reshape(-1, 2),
        signs * np.exp2(random.uniform(-12, 12, (share, 2))),
        signs * edges * (1 + signs[::-1] * np.exp2(random.uniform(-limits.nmant, 0, (share, 2)))),
        np.stack([bases, random.uniform(-1.2, 1.01, share) * reach / np.log(bases)], -1),
        np.stack([random.uniform(-1.2, 1.02, share) * reach, random.integers(-9, 9, share)], -1),
        np.rint(np.exp2(random.uniform(0, 34, (share, 2)))) * (np.pi / 2),
        random.uniform(-1, 1, (count, 2)) * random.choice([1, 4, 30], (count, 1)),
    )
    with np.errstate(invalid="ignore"):
        return np.concatenate([part.astype(kind) for part in parts])[:count]


def ulps(found, exact):
    """Infinite for a wrong NaN or sign of zero, and for a missing infinity."""
    kind, limits = found.dtype.type, np.finfo(found.dtype)
    rounded = exact.astype(kind)
    unit = np.maximum(np.ldexp(WIDE(1), np.frexp(exact)[1] - limits.nmant - 1), limits.smallest_subnormal)
    beyond = np.ldexp(WIDE(1), limits.maxexp)  # an infinity is one unit from the largest number
    errors = np.nan_to_num(
        np.abs(np.clip(found.astype(WIDE), -beyond, beyond) - exact) / unit, nan=np.inf, posinf=np.inf
    )
    is_same = np.where(np.isnan(exact), np.isnan(found), (found == rounded) & (np.signbit(found) == np.signbit(exact)))
    return np.where(np.isfinite(rounded) & (exact != 0), errors, np.where(is_same, 0, np.inf))


def measure(run, folder, count):
    """For each function and type, its worst error and the arguments that show it. `run` takes a command line."""
    points = [points_of(kind, count) for kind in (np.float64, np.float32)]
    (folder / "points").write_bytes(b"".join(map(np.ndarray.tobytes, points)))
    (folder / "mine.hip").write_text(SOURCE)
    tables = f"workspace={24 * count}, tables=Path(__file__).with_name('points').read_bytes()"
    launch = {"blocks": count // 128, "arguments": f"['workspace', 'y', c_int({count})]", "more": tables}
    (folder / "mine.py").write_text(solver_text("evaluate_all", **launch))
    run(f"activ -n 3 -c {len(NAMES)} -H 1 -W {count} -m 0 -F 1 -i 1 -V 0 --solver mine.py --dump dump")
    y, worst = np.load(next(folder.glob("dump/**/*.npz")))["y"].reshape(3, -1), {}
    for label, pairs, results in zip(("double", "float"), points, (y[:2].view(np.float64), y[2]), strict=True):
        for name, found in zip(NAMES, results.reshape(-1, count), strict=True):
            with np.errstate(all="ignore"):
                a, b = np.ascontiguousarray(pairs.T, WIDE)
                errors = ulps(found, BINARY[name](a, b) if name in BINARY else UNARY[name](a))
            worst[name, label] = float(errors.max()), pairs[errors.argmax()][: 1 + (name in BINARY)].tolist()
    return worst


def main(count="1048576", *options):
    def run(line):
        command = [sys.executable, "-m", "mdriver", *line.split(), *options]
        subprocess.run(command, cwd=folder, check=True, stdout=sys.stderr)

    with tempfile.TemporaryDirectory() as folder:
        worst = measure(run, Path(folder), -(-int(count) // 128) * 128)
    for name in NAMES:
        cells = (f"{kind} {worst[name, kind][0]:5.2f} at {worst[name, kind][1]!s:50}" for kind in ("float", "double"))
        print(f"{name:10}", *cells)


if __name__ == "__main__":
    main(*sys.argv[1:])
