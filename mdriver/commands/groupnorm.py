from mdriver.commands.norm import norm_op

OP = norm_op("groupnorm")
