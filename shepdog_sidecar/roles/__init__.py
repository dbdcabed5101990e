"""The processes of a run, the same in containers and on the host; and the long-lived `serve`."""
