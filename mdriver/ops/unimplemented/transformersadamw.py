from mdriver.ops.unimplemented import unimplemented

OP = unimplemented(
    "transformersadamw",
    "transformersadamw transformersadamwfp16 transformersampadamw transformersampadamwfp16",
    "-d/--dims -l/--lr -1/--beta1 -2/--beta2 -e/--eps -W/--weight_decay -c/--correct_bias -s/--scale "
    "-f/--found_inf -M/--mt",
)
