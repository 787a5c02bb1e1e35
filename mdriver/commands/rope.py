from mdriver.commands.lib.wording import usual_command

COMMAND = usual_command("RoPE")
