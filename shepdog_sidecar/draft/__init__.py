"""A first scenario and allow-list, drafted from what a run really did."""
