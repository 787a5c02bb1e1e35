from hypothesis import strategies as st

from tests.ops.rnn.network import IMMUNE, WIDTHS, random_lines, reference, tolerance
from tests.support.cases import Cases
from tests.support.lines import config_lines

LINES = config_lines("rnn.txt")
batch_sizes = st.lists(st.sampled_from([1, 2, 3, 17]), min_size=1, max_size=4).map(lambda n: sorted(n, reverse=True))
sequences = st.builds(
    lambda sizes, more, padded: f"-n {','.join(map(str, sizes))} -k {len(sizes) + more} -q {padded}",
    batch_sizes,
    st.sampled_from([0, 1, 18]),
    st.integers(0, 1),
)
GRU, LSTM = f"-m gru -n 3 -k 4 {WIDTHS} -b 1", f"-m lstm -n 3,3,2 -k 4 {WIDTHS} -r 1 -b 1"
TIMES = ["GPU Kernel Time Elapsed: {} ms", "Wall-clock Time Elapsed: {} ms"]


def verifying(*names):
    return [f"{name} Verifies on CPU and GPU ({{}} < {{}})" for name in names]


CASES = Cases(
    small=[LSTM],
    compared=LINES[:3],
    further=[*LINES[3:], f"rnn {GRU} -l 3 -U 1 -P 0.25 -L 7 -M 1"],
    reference=reference,
    tolerance=tolerance,
    faults={
        "no recurrent weights": ([("rnn/sweep.h", ", biases.h += product;", ";")], [GRU]),
        "swapped gates": (
            [
                ("rnn/cells.h", "i = math::logistic(a.of[0]), f =", "f = math::logistic(a.of[0]), i ="),
                (
                    "rnn/cells.h",
                    "z = math::logistic(a.of[0] + b.of[0]), r =",
                    "r = math::logistic(a.of[0] + b.of[0]), z =",
                ),
            ],
            [f"{GRU} -F 1", f"{LSTM} -F 1"],
        ),
        "a state that is not carried": (
            [
                (
                    "rnn/persistent.hip",
                    "states[tile * OWNERS] = step.state;",
                    "if (round == sequences.steps) states[tile * OWNERS] = step.state;",
                ),
                ("rnn/stepwise.hip", "states[own] = step.state;", "states[own] = ends.first(own);"),
            ],
            [f"{GRU} -F 1"],
        ),
        "one step of 500 missing from dw": (
            [("rnn/sweep.h", "(unit, row), step.da);", "(unit, row), row == 300 ? Gates{} : step.da);")],
            [f"-m lstm -n 1 -k 500 {WIDTHS} -F 4 --probes none"],
        ),
    },
    invalid={
        "rnn -n 2,3 -k 2": ("-n (--batchsize) rises from 2 to 3",),
        "rnn -n 4,0 -k 2": "numbers from 1 to",
        "rnn -n 4x4": "joined by commas",
        "rnn -p 1 -W 8 -H 16": "-W 8 must equal -H 16",
        "rnn -m LSTM": "one of relu, tanh, lstm, gru",
        "rnn -r 2": "0 or 1",
        "rnn -H 0": "at least 1",
        "rnn -F 8": "from 0 to 7",
        "rnn -U 1 -P 1.5": "from 0 to 1",
    },
    unsupported={
        "rnn -k 1000000 -l 2": "1000000 steps times 2 layers exceed",
        "rnn -H 9000 --solver persistent -V 0 -F 1 -W 1": "does not fit",
    },
    logged={
        "rnn -n 3,3,2,2 -W 12 -H 20 -l 2 -b 1 -m lstm -p 0 -r 1 -q 0 -k 4 -F 4 -t 1 -w 1 -U 1 -P 0.250000 -L 5 -M 0": (
            "rnn -m lstm -n 3,3,2 -k 4 -q 0 -W 12 -H 20 -l 2 -r 1 -b 1 -p 0 -U 1 -P 0.25 -L 5 -M 0 -F 4"
        ),
        "rnn -n 3 -W 12 -H 20 -l 1 -b 0 -m lstm -p 0 -r 1 -k 2 -c 1 -F 1 -t 1 -w 1": "rnn .* -k 2 .* -c 1 -F 1",
    },
    random_lines=random_lines("rnn", sequences),
    more_examples=10,
    realistic=[
        "rnnfp16 -m lstm -n 64 -k 20 -W 1024 -H 1024 -b 1 -F 3",
        "rnn -m gru -n 16,9 -k 20 -W 512 -H 512 -l 2 -r 1 -q 1 -F 2",
        "rnnbfp16 -m tanh -n 4 -k 9 -W 200 -H 200 -l 2 -b 1 -p 1 -U 1 -P 0.1 -F 4",
        "rnnfp16 -m gru -n 20 -k 5 -W 650 -H 650 -F 2 --solver stepwise",
    ],
    mutated=["-m lstm -n 24 -k 2 -W 6 -H 3 -b 1"],
    immune=IMMUNE,
    through_miopen=["-m lstm -n 3,2 -k 2 -W 8 -H 8 -l 2 -U 1 -P 0.5", "-m gru -n 3,2 -k 2 -W 8 -H 8 -q 1 -p 1 -F 2"],
    printed={
        f"rnn {LSTM}": [
            *("Forward RNN time results:", *TIMES, "verify lstm fwd "),
            *verifying("Forward RNN", "final hidden", "final cell"),
            *("Backward Data RNN time results:", *TIMES, "Backward Weights RNN time results:", *TIMES),
            *("verify lstm bwddata ", *verifying("Backward RNN Data", "initial hidden state", "inital cell state")),
            *("verify lstm bwdwei ", *verifying("Backward RNN Weights")),
        ]
    },
    sized_for_the_device=False,
)
