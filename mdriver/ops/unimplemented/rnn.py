from mdriver.core.log_form import left_out
from mdriver.ops.lib import recurrent
from mdriver.ops.unimplemented import unimplemented

OP = unimplemented(
    "rnn",
    "rnn rnnfp16",
    "-l/--num_layer -k/--seq_len -r/--bidirection -n/--batchsize -H/--hid_h -W/--in_h -b/--bias -m/--mode "
    "-p/--inputmode -q/--use_padding -a/--rnnalgo -c/--fwdtype -f/--datatype -U/--use_dropout -P/--dropout "
    "-L/--seed_low -M/--seed_high",
    dumps=True,
    passes=recurrent.PASSES,
    repairs=[left_out("the algorithm", "the default one")],
    driver_form=recurrent.DRIVER_FORM,
)
