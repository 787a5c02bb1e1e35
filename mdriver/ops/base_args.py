"""Every base argument that the original accepts or logs, so that one which we lack is not taken for a typing error."""

from collections.abc import Iterable

from mdriver.base.errors import UsageError, suggest

# By op. An op exists here when ops/ has a module of its name in lower case.
_BY_OP = {
    "conv": "conv convfp32 convfp16 convbfp16 convint8 convfp8 convbfp8",
    "CBAInfer": "CBAInfer CBAInferfp16 CBAInferbfp16 CBAInferint8 CAInfer CAInferfp16 CAInferbfp16 CAInferint8",
    "bnorm": "bnorm bnormfp16 bnormbfp16 bnormfp16fp32 bnormbfp16fp32",
    "pool": "pool poolfp16 poolbfp16",
    "lrn": "lrn lrnfp16 lrnbfp16",
    "activ": "activ activfp16 activbfp16",
    "softmax": "softmax softmaxfp16 softmaxbfp16",
    "rnn": "rnn rnnfp16",
    "rnn_seq": "rnn_seq rnn_seqfp16",
    "gemm": "gemm gemmfp16 gemmbfp16",
    "ctc": "ctc",
    "dropout": "dropout dropoutfp16 dropoutbfp16",
    "tensorop": "tensorop tensoropfp16 tensoropbfp16",
    "reduce": "reduce reducefp16 reducefp64 reducefp reducebfp16 reduceint reduceint8 reducefp8 reducebfp8",
    "layernorm": "layernorm layernormfp16 layernormbfp16 layernormfp32",
    "addlayernorm": "addlayernorm addlayernormfp16 addlayernormbfp16 addlayernormfp32",
    "t5layernorm": "t5layernorm t5layernormfp16 t5layernormbfp16 t5layernormfp32",
    "groupnorm": "groupnorm groupnormfp16 groupnormbfp16 groupnormfp32 groupnormfp64",
    "cat": "cat catfp16 catbfp16 catfp32 catf16",
    "getitem": "getitem getitemfp16 getitembfp16 getitemfp32 getitemf16",
    "glu": "glu glufp16 glubfp16",
    "kthvalue": "kthvalue kthvaluefp16 kthvaluebfp16 kthvaluefp32",
    "prelu": "prelu prelufp16 prelubfp16 prelufp32",
    "rope": "rope ropefp16 ropebfp16 ropefp32",
    "reducecalculation": "reducecalculation reducecalculationfp16 reducecalculationbfp16 reducecalculationfp32",
    "sum": "sum sumfp16 sumbfp16 sumfp32 sumbf16",
    "reduceextreme": "reduceextreme reduceextremefp16 reduceextremebfp16 reduceextremefp32",
    "softmarginloss": "softmarginloss softmarginlossfp16 softmarginlossbfp16",
    "multimarginloss": "multimarginloss multimarginlossfp16 multimarginlossbfp16",
    "adam": "adam adamfp16 adamw adamwfp16 ampadam ampadamw ampadamfp16 ampadamwfp16",
    "transformersadamw": "transformersadamw transformersadamwfp16 transformersampadamw transformersampadamwfp16",
}

OP_OF = {base_arg: op for op, names in _BY_OP.items() for base_arg in names.split()}


def unknown_base_arg(word: str, other_words: Iterable[str] = ()) -> UsageError:
    """`other_words` may be suggested too."""
    hint = suggest(word, [*OP_OF, *other_words]) or "; `mdriver --help` lists them"
    return UsageError(f"unknown base argument {word!r}{hint}")
