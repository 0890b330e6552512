"""The one problem behind every check-loss fit: posing it, shrinking it, checking answers."""
