"""The estimators. Each is a small frozen settings object that knows how to run on an `Engine`."""
