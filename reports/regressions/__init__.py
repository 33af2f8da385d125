"""Compare runs: two with each other, or one with its history."""
