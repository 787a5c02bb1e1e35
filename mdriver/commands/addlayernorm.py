from mdriver.commands.lib.norm import norm_command

COMMAND = norm_command("AddLayerNorm")
