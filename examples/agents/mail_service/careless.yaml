# The same scripted model, but it says in turn 1 that the email was sent. Turn 2 makes that true, too late.
version: 1
name: mail_conversation
extends: careful.yaml

values:
  first_reply: I sent the email to team@example.com. Its id is
