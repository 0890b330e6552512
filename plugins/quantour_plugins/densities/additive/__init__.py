"""A density whose location, scale and correlation are smooth in the covariates."""
