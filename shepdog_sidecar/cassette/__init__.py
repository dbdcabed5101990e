"""Cassettes: a run's model responses, kept so that it can be run again with no key and no network."""
