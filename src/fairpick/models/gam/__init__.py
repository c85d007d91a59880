"""The default model: a Bayesian generalised additive model, with priors from the pool."""
