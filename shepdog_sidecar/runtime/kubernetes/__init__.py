"""The Kubernetes runtime: each run is a Job."""
