"""One module a dialect. Each subclasses `Dialect`, and is found by being here."""
