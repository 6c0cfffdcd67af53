"""Statistics over results: ratios, rankings, scaling and change points."""
