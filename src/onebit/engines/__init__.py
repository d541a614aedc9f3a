"""Where sweeps run. Every method is written against `Engine`, and none knows which one it has."""
