"""The fitted result, which knows nothing of how it was fitted."""
