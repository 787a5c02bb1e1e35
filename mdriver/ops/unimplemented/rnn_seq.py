from mdriver.ops.lib import recurrent
from mdriver.ops.unimplemented import unimplemented

OP = unimplemented(
    "rnn_seq",
    "rnn_seq rnn_seqfp16",
    "-c/--fwdtype -m/--mode -I/--io_layout -l/--num_layer -n/--batch_size -k/--seq_len -K/--seq_len_array "
    "-H/--hid_h -W/--in_vec -r/--bidirection -b/--bias -p/--inputmode -a/--rnnalgo -U/--use_dropout -P/--dropout "
    "-L/--seed_low -M/--seed_high -f/--datatype",
    dumps=True,
    passes=recurrent.PASSES,
    driver_form=recurrent.DRIVER_FORM,
)
