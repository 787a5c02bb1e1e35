"""What the layers of model.py come to, worked out from their definitions."""

from collections import Counter

from tests.support.lines import problems_of

NHWC = "-I NHWC -f NHWC -O NHWC"
_STEM = f"-n 2 -c 3 -H 8 -W 12 -k 4 -y 3 -x 3 -p 1 -q 1 -u 2 -v 2 {NHWC}"
_POINTWISE = f"-n 2 -c 4 -H 4 -W 6 -k 4 -y 1 -x 1 {NHWC}"
_MAPS = "-n 2 -c 4 -H 4 -W 6"
_POOL = "-W 2x4x4x6,NHWC -y 2 -x 2 -u 2 -v 2 --store_mask 1"


def canonical(line):
    return problems_of(line)[-1].command


def layers(suffix):
    """With their calls. `suffix` is the type of those up to the dropout."""
    twice = [
        *(f"conv{suffix} {_POINTWISE} {flags}" for flags in ("-F 1 -b 1", "-F 2", "-F 4 -b 1")),
        *(f"bnorm{suffix} {_MAPS} -m 1 -L NHWC -s 1 {flags}" for flags in ("-F 1 -r 1", "-b 1")),
        *(f"activ{suffix} {_MAPS} -F {direction}" for direction in (1, 2)),
    ]
    both_ways = [f"pool{suffix} {_POOL}", f"dropout{suffix} -d 2,6,8 -p 0.25"]
    once = [
        *(f"conv{suffix} {_STEM} -F {direction}" for direction in (1, 4)),
        *(f"{line} -F {direction}" for line in both_ways for direction in (1, 2)),
        f"gemm{suffix} -m 12 -n 8 -k 4 -v 1",
        f"gemm{suffix} -m 12 -n 4 -k 8",
        f"gemm{suffix} -m 8 -n 4 -k 12 -u 1",
    ]
    return Counter(map(canonical, [*once, *twice, *twice]))


def layers_in_fp32():
    lines = ["layernorm -X 2x6x6 -o 2 -m 1", "t5layernorm -X 2x6x6 -m 5", "softmax -n 12 -c 6 -H 1 -W 1 -a 2"]
    lines = [f"{line} -F {direction}" for line in lines for direction in (1, 2)]
    lines += [f"rnn_seq -m gru -n 2 -k 6 -I 3 -W 8 -H 6 -b 1 -F {direction}" for direction in (1, 2, 4)]
    return Counter(map(canonical, lines))


def read_counted(text):
    """By command, its calls and its modules."""
    rows = (line.replace(" # modules: ", "\t").split("\t") for line in text.splitlines() if not line.startswith("#"))
    return {command: (int(calls), " ".join(modules).split()) for calls, command, *modules in rows}


def assert_has(found, expected):
    assert {command: found.get(command, [0])[0] for command in expected} == dict(expected)
