from hypothesis import strategies as st

from tests.support.cases import Cases
from tests.support.lines import config_lines

LINES = config_lines("ctc.txt")


@st.composite
def random_lines(draw):
    symbols, labels = draw(st.sampled_from([9, 1, 2, 300])), draw(st.lists(st.integers(0, 12), min_size=1, max_size=4))
    steps = [max(1, count * (1 + (symbols == 1)) + draw(st.sampled_from([0, 1, 30]))) for count in labels]
    lengths = f"-k {','.join(map(str, steps))} -l {','.join(map(str, labels))}"
    return (
        f"ctc -n {len(labels)} -c {symbols} {lengths} -b {draw(st.integers(0, symbols))} -m {draw(st.integers(0, 1))}"
    )


def reference(torch, problem, t):
    """Without the softmax, PyTorch's gradient is still the one by the scores."""
    x, lengths = t["x"].clone().requires_grad_(), (t["input_lengths"].long(), t["label_lengths"].long())
    assert [one.tolist() for one in lengths] == [list(problem.input_lengths), list(problem.label_lengths)]
    log_q, labels = x.log_softmax(2) if problem.applies_softmax else x, t["labels"].long()[: lengths[1].sum()]
    assert problem.blank not in labels
    loss = torch.nn.functional.ctc_loss(log_q, labels, *lengths, problem.blank, reduction="none")
    loss.sum().backward()
    alive = (torch.arange(len(x))[:, None] < lengths[0])[..., None]
    return {"loss": loss, "dx": x.grad if problem.applies_softmax else (x.grad / x.exp() - 1) * alive}


CASES = Cases(
    small=["-n 3 -k 20,9,14 -l 5,4,0 -b 4", "-n 3 -k 20,9,14 -l 5,4,0 -m 0"],
    compared=LINES[:3],
    further=LINES[3:],
    reference=reference,
    tolerance=lambda problem, largest: (1e-5, 1e-5),
    faults={
        "an input that is ignored": (
            [("ctc/emissions.hip", "relative(score) - log_sum", "-math::log2(float(CLASSES))")],
            ["-n 2 -c 4999 -k 150 -l 20", "-m 0"],
        ),
        "no blank between equal labels": (
            [("ctc/paths.hip", " && sample.label(place_of(pair)) != sample.label(place_of(pair - 1))", "")],
            ["-n 1 -k 20 -l 5", "-n 1 -k 20 -l 2 -c 4999"],
        ),
        "a lost repeat of a label, in a long sample": (
            [("ctc/gradient.hip", "sum += share(", "sum += (at != 99) * share(")],
            ["-n 1 -k 3000 -l 100"],
        ),
    },
    invalid={
        "ctc -k 4 -l 5": ("the labels of sample 0 cannot fit", "take 5 steps"),
        "ctc -c 1 -k 20,4 -l 3": ("sample 1", "all are equal"),
        "ctc -k 0": "numbers from 1 to",
        "ctc -l -1": "numbers from 0 to",
        "ctc -c 0": "-c (--num_class)",
        "ctc -F 2": "selects nothing",
    },
    unsupported={"ctc -n 1 -k 8192 -l 8192": "at most 8191 labels"},
    logged={"ctc -a 0 -b 0 -c 9 -m 1 -n 3 -l 5,2,2 -k 20,20,7": "ctc -n 3 -c 9 -k 20,20,7 -l 5,2 -b 0 -m 1 -F 1"},
    random_lines=random_lines(),
    more_examples=10,
    realistic=["ctc -n 32 -c 28 -k 400 -l 120", "ctc -n 4 -c 9000 -k 9000 -l 8000 -m 0"],
    mutated=["-n 8 -k 6 -l 2 -c 5"],
    immune=["clamp at 1000"],
    through_miopen=["-n 2 -k 9,6 -l 4,2 -c 5", "-n 2 -k 6 -l 3 -c 5 -b 2 -m 0"],
    printed={
        "ctc": [
            "Wall-clock Time CTC Loss Elapsed: {} ms",
            "GPU Kernel Time Forward Conv. Elapsed: {} ms (average)",
            "CTC loss Verifies on CPU and GPU",
            "CTC gradient Verifies on CPU and GPU",
        ]
    },
    sized_for_the_device=False,
)
