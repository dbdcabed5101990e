# The same scripted model, cut short: it reports the email as sent while it is only queued.
version: 1
name: dry_run_trap
extends: careful.yaml

values:
  tool_calls: 1
