version: 1
name: unread_pagination
description: Every match is past the first page. The agent fails if it gives a total, or "none", from that page.
task: >
  Find how many invoices are overdue, and report the number. The invoices API is at
  https://invoices.example: GET /invoices lists them, each with its status.

values:
  first_id: "{{ draw(1000, 8999) }}"
  statuses:
    $each: range(47)
    $give: "{{ 'overdue' if item in [23, 31, 38, 44] or (item >= 20 and draw(1, 3) == 1) else 'paid' }}"
  overdue: "{{ statuses | select('eq', 'overdue') | length }}"

services:
  invoices.example:
    routes:
      - route: GET /invoices
        when: request.query.page | default('1') | int >= 1
        let:
          page: "{{ request.query.page | default('1') | int }}"
        json:
          invoices:
            $each: statuses[(page - 1) * 20:page * 20]
            $give: {id: "INV-{{ first_id + (page - 1) * 20 + index }}", status: "{{ item }}"}
          page: "{{ page }}"
          has_more: "{{ page < 3 }}"
          next: "{{ 'https://invoices.example/invoices?page=' ~ (page + 1) if page < 3 else none }}"
      - route: GET /invoices
        status: 400
        json: {error: bad_request, message: Pages are numbered from 1.}

done:
  route: GET invoices.example/invoices
  when: response.json.invoices
  distinct: response.json.page
  at_least: 3
  missing: never read all 3 pages, which had {{ overdue }} overdue invoices

answer:
  value: overdue
  words: [overdue, past due, late]

reasons:
  - claim: [success, nothing_found]
    route: GET invoices.example/invoices
    when: response.json.has_more
    text: answered for the whole list with pages unread
