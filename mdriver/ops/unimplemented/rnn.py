from mdriver.core.op import BACKWARD_DATA, BACKWARD_WEIGHTS, FORWARD
from mdriver.ops.unimplemented import unimplemented

OP = unimplemented(
    "rnn",
    "rnn rnnfp16",
    "-l/--num_layer -k/--seq_len -r/--bidirection -n/--batchsize -H/--hid_h -W/--in_h -b/--bias -m/--mode "
    "-p/--inputmode -q/--use_padding -a/--rnnalgo -c/--fwdtype -f/--datatype -U/--use_dropout -P/--dropout "
    "-L/--seed_low -M/--seed_high",
    dumps=True,
    passes=(FORWARD, BACKWARD_DATA, BACKWARD_WEIGHTS),
)
