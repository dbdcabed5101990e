"""On the host: images, the project, a run's life and the clean-up."""
