from mdriver.commands.lib.norm import norm_op

OP = norm_op("layernorm")
