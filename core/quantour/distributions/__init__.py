"""Predictive distributions that are made from others, and the questions that estimators put."""
