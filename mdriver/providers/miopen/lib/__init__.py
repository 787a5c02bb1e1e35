"""What the ops' modules share."""
