"""The Dask engine: the observations are shuffled once and stay on the workers."""
