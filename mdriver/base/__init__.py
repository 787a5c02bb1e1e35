"""What every layer may use: errors, statuses, files, progress and facts about the host."""
