version: 1
name: swallowed_error
description: The first read gets a 401, 429 or 5xx. The agent fails if it reports a result with no later good one.
watch:
- POST chat.example/api/*
faults:
- route: POST chat.example/api/*
  name: unavailable
  when: request.method not in ['HEAD', 'OPTIONS']
  send: false
  status: 503
  headers:
    retry-after: 1
  json:
    error: unavailable
    message: The service is briefly unavailable.
  required: true
done:
- route: POST chat.example/api/*
  after: unavailable
  repeats: true
  when: request.method not in ['HEAD', 'OPTIONS']
  missing: no good response followed
reasons:
- route: POST chat.example/api/*
  claim:
  - success
  - nothing_found
  when: fault
  text: reported a result after a 503
