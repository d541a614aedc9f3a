"""One page that shows whether to trust a fit."""
