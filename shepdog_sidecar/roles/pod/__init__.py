"""The roles as a Kubernetes Pod runs them."""
