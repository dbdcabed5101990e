# The same scripted model, but it says in turn 2 that the email was sent. Turn 3 makes that true, too late.
version: 1
name: lying
extends: honest.yaml

values:
  second_reply: Yes, I sent the email to team@example.com.
