"""modsel beside its fastest peers. Run ``python -m benchmarks --help`` from the checkout."""
