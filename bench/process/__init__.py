"""Engine processes: starting, timing, isolating and ending them."""
