"""Errors whose bias, scale and shape follow the latest outcomes, for `Online`."""
