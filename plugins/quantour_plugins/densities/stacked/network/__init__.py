"""Mixture-density networks, alone and as a part of other members."""
