from mdriver.core.log_form import left_out
from mdriver.ops.unimplemented import unimplemented

OP = unimplemented(
    "ctc",
    "ctc",
    "-m/--apply_softmax_layer -b/--blank_label_id -k/--input_len -l/--label_len -c/--num_class -n/--batchsize "
    "-v/--verify_path -p/--parallel -a/--ctcalgo",
    dumps=True,
    repairs=[left_out("the labels and the type", "random labels and fp32")],
)
