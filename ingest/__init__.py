"""From sources to datasets and stores."""
