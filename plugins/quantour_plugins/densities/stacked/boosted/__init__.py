"""The member whose location comes from boosted trees."""
