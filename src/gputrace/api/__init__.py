"""The verbs behind both the commands and the names that `gputrace` exports."""
