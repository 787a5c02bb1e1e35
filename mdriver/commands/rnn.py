from mdriver.commands.lib.recurrent import recurrent_command
from mdriver.ops.rnn import FLAGS

COMMAND = recurrent_command(FLAGS)
