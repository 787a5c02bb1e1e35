from hypothesis import strategies as st

from tests.ops.rnn.network import IMMUNE, WIDTHS, random_lines, reference, tolerance
from tests.support.cases import Cases
from tests.support.lines import config_lines

LINES = config_lines("rnn_seq.txt")
LSTM = f"-m lstm -n 3 -k 4 -K 2,1,3 {WIDTHS} -r 1 -b 1"


@st.composite
def sequences(draw):
    layout, lengths = draw(st.integers(1, 3)), draw(st.lists(st.integers(1, 6), min_size=1, max_size=5))
    lengths = sorted(lengths, reverse=True) if layout == 1 else lengths
    samples, steps = len(lengths) + draw(st.sampled_from([0, 1, 16])), max(lengths) + draw(st.integers(0, 1))
    return f"-I {layout} -n {samples} -k {steps} -K {','.join(map(str, lengths))}"


CASES = Cases(
    small=[f"{LSTM} -I 3"],
    compared=LINES[:2],
    further=LINES[2:],
    reference=reference,
    tolerance=tolerance,
    faults={
        "padding that is not zero": (
            [
                (
                    "rnn/gather.hip",
                    "const int row = sources[piece / row_pieces];",
                    "const int row = sources[piece / row_pieces] % 0x7FFFFFFF * (sources[piece / row_pieces] > 0);",
                )
            ],
            [f"{LSTM} -I 2 -F 3"],
        )
    },
    invalid={
        "rnn_seq -K 2,3": ("-K (--seq_len_array) rises from 2 to 3", "-I 2"),
        "rnn_seq -n 2 -K 3,2,1": "has 3 lengths",
        "rnn_seq -K 11": ("-k (--seq_len) is 10 by default", "11 steps"),
        "rnn_seq -K 4,0": "numbers from 1 to",
        "rnn_seq -I 4": "from 1 to 3",
        "rnn_seq -c 1 -F 2": "no gradients",
        "rnn_seq -p 1 -W 8": "-W 8 must equal -H 32",
    },
    logged={
        f"rnn_seq -n 3 {WIDTHS} -l 1 -b 1 -m lstm -p 0 -r 1 -k 4 -K 2,1,3 -a 0 -I {layout} {flags} -t 1 -w 1": (
            f"rnn_seq -m lstm -n 3 -k 4 -K 2,1,3 -I {layout} {WIDTHS} -l 1 -r 1 -b 1 -p 0 {flags[-4:]}"
        )
        for layout, flags in ((2, "-c 0 -F 1"), (3, "-F 2"), (2, "-F 4"))
    },
    random_lines=random_lines("rnn_seq", sequences()),
    more_examples=5,
    realistic=["rnn_seqfp16 -m relu -n 8 -k 40 -K 10,40,35 -I 3 -W 320 -H 320 -r 1 -F 1"],
    mutated=["-m gru -n 24 -k 2 -K 2,1,2 -I 3 -W 6 -H 3 -F 1"],
    immune=IMMUNE,
    through_miopen=["-m lstm -n 3 -k 3 -K 2,3,1 -I 3 -W 8 -H 8 -r 1 -b 1"],
    sized_for_the_device=False,
)
