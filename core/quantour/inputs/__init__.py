"""The one place where users' input is checked and turned into plain arrays."""
