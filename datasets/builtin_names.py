"""The names of the built-in datasets. `boostbench list` imports this, so it imports nothing."""

NAMES = {
    "flights": "336,776 flights from New York in 2013; target late (binary) or arr_delay (minutes)",
    "breast-cancer": "569 tumours, 30 measurements; target malignant (binary)",
    "diabetes": "442 patients, 10 measurements; target progression (regression)",
    "synthetic": "seeded random rows of any size and shape; target label",
    "higgs": "11,000,000 collisions, 28 features, a 2.6 GB download; target label (binary)",
    "airline": "GBM-perf's 10,000,000 flights, a download; target dep_delayed_15min (binary)",
}
