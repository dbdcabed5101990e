"""`--compose`: the agent as a service of the user's Compose file, with the services that it depends on."""
