"""The engines, which schedule workers, and the training code that the workers run."""
