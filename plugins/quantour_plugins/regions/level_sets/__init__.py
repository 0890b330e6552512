"""What the regions of highest density share."""
