"""Fitting any model, pipelines and searches included, on some rows and predicting on others."""
