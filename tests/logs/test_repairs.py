"""What is made of the lines of MIOpen's logger. The conformance suite replays those of each op."""

import re

from tests.logs.lines import BNORM, CONV, SHAPE, extract, found
from tests.support.lines import LOGGED


def test_only_logged_lines_are_repaired(mdriver):
    repairs = {
        f"{SHAPE} -m trans -g 2 -F 1 -t 1": f"{SHAPE.replace('-k 2', '-k 4')} -m trans -g 2 -F 1 -t 1",
        BNORM.replace("-s", "-r"): BNORM,
        "groupnormfp16 -n 2 -c 4 -H 3 -W 5 -g 2 -m 0 -F 1": "groupnormfp16 -n 2 -c 4 -H 3 -W 5 -g 2 -m 0 -F 1 -D 0",
        "groupnormfp32 -n 2 -c 4 -g 2 -m 0 -F 1": "groupnormfp32 -n 2 -c 4 -g 2 -m 0 -F 1 -D 0 -H 0 -W 1",
        "dropout -F 1 -d 2 -e 0 -l 1 -m 0 -p 0.5": "dropout -F 1 -d 1024,1024 -e 0 -l 1 -m 0 -p 0.5",
    }
    kept = [f"{CONV} -S 0", f"{CONV} -S 137"]
    logged = extract(mdriver, *(f"{LOGGED} {line}" for line in (*repairs, *kept)))
    assert (logged.code, logged.lines) == (0, [f"1\t{line}" for line in (*repairs.values(), *kept)])
    assert set(re.findall(r"^stdin:(\d): note: ", logged.err, re.M)) == set("12345")
    others = [
        f"{head} {line}" for head in ("MIOpenDriver", LOGGED.replace("MIOpen(HIP)", "mdriver(cpu)")) for line in repairs
    ]
    assert extract(mdriver, *others).assert_passed().lines == [f"2\t{line}" for line in repairs]


def test_the_oldest_prefixes_give_the_direction(mdriver):
    old_conv, old_bnorm = f"{SHAPE} -m conv -g 1 -t 1", "bnorm -n 3 -c 7 -H 6 -W 6 -M 1"
    result = extract(
        mdriver,
        f"MIOpen(HIP): miopenConvolutionBackwardWeights: ./bin/MIOpenDriver {old_conv}",
        f"miopenFindConvolutionBackwardDataAlgorithm: ./bin/MIOpenDriver {old_conv}",
        f"miopenBatchNormalizationBackward: ./bin/MIOpenDriver {old_bnorm}",
    )
    assert result.lines == [f"1\t{old_conv} -F 4", f"0\t{old_conv} -F 2", f"1\t{old_bnorm} -F 0 -b 1"]


def test_no_cut_of_a_logged_line_passes_for_another_problem(tmp_path):
    current = "bnormfp16 -n 32 -c 64 -H 14 -W 14 -m 1 -I 0 --forw 1 -b 0 -r 1 -s 1 --layout NHWC"
    others = (
        "t5layernormfp16 -n 4 -c 768 -F 1 -m 5",
        "activ -n 2 -c 3 -H 4 -W 5 -m 6 --forw 1 -A 1 -B 2 -G 3",
        "tensorop -n 2 -c 3 -H 4 -W 5 -o 1 -v 2",
        "pool -M 0 --input 2x3x4x4,48x16x4x1 -y 2 -x 2 -p 0 -q 0 -v 2 -u 2 -m avg_in -F 1",
        "lrn -A 0.0001 -B 0.75 -F 2 -H 4 -K 2 -N 5 -W 4 -c 6 -m 1 -n 2",
    )
    for whole in (f"{SHAPE} -m conv -g 16 -F 4", current, *others):
        cuts = "".join(f"{LOGGED} {whole[:end]}\n" for end in range(len(whole) + 1))
        assert [text for _, text, fault in found(tmp_path / "log", cuts.encode()) if not fault] == [whole]
