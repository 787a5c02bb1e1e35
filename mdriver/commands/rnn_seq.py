from mdriver.commands.lib.recurrent import recurrent_command
from mdriver.ops.rnn_seq import FLAGS

COMMAND = recurrent_command(FLAGS)
