TYPES = ["bnorm", "bnormfp16", "bnormbfp16", "bnormfp16fp32", "bnormbfp16fp32"]
NORM_TYPES = ["", "fp16", "bfp16"]  # suffixes of the layer-norm family's base arguments
PASSES = [
    "-F 1",
    "-F 1 -s 1 -r 1",
    "-F 1 -r 1 -Q 1",
    "-F 2",
    "-F 2 -r 1",
    "-F 2 -r 1 -I 1",
    "-b 1",
    "-b 1 -s 1",
    "-r 1 -J 1",
]
ACTIVATIONS = [
    "-f 0",
    "-f 1",
    "-f 2 -x 0.7 -y 1.5",
    "-f 3",
    "-f 4",
    "-f 5",
    "-f 6 -x 0.5 -y 0.8 -z 2.5",
    "-f 7 -x 0.9",
    "-f 8 -x 0.2",
    "-f 9 -x 0.6",
    "-f 10 -x -0.4 -y 0.8",
]
