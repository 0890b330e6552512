"""Volumes and boundaries of any set that has a margin and bounds."""
