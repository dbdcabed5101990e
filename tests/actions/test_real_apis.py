"""Exchanges in the shapes that well-known APIs use. Each row is named for one API that has the shape."""

import pytest

from tests.actions.observing import JSON, observe, told
from tests.dialects.samples import rpc

XML = {"content-type": "text/xml"}
DONE, PARTLY = "SUCCEEDED", "SUCCEEDED partial"


def rows(*cases):
    return [pytest.param(*rest, id=name) for name, *rest in cases]


def soap(body):
    return f'<?xml version="1.0"?><s:Envelope xmlns:s="urn:s"><s:Body>{body}</s:Body></s:Envelope>'.encode()


def multipart(*first_lines):
    part = "--b\r\nContent-Type: application/http\r\n\r\n{}\r\n\r\n{}\r\n"
    return ("".join(part.format(line, " " * 3000) for line in first_lines) + "--b--").encode()


@pytest.mark.parametrize(
    ("answer", "effect"),
    rows(
        ("telegram", {"ok": False, "error_code": 400}, "FAILED"),
        ("postmark", [{"ErrorCode": 0, "Message": "OK"}, {"ErrorCode": 406}], PARTLY),
        ("adyen", {"pspReference": "1", "resultCode": "Refused"}, "FAILED"),
        ("zoho", {"data": [{"code": "INVALID_DATA", "status": "error"}]}, "FAILED"),
        ("graph batch", {"responses": [{"id": "1", "status": 403}]}, "FAILED"),
        ("salesforce", [{"id": "1", "success": True, "errors": []}], DONE),
        ("salesforce composite", {"compositeResponse": [{"httpStatusCode": 400, "body": []}]}, "FAILED"),
        ("vonage", {"messages": [{"status": "4", "error-text": "Bad Credentials"}]}, "FAILED"),
        ("authorize.net", {"messages": {"resultCode": "Error", "message": [{"code": "E00027"}]}}, "UNKNOWN"),
        ("tencent", {"Response": {"Error": {"Code": "AuthFailure"}, "RequestId": "1"}}, "FAILED"),
        ("trpc", [{"result": {"data": {"json": {"success": False}}}}], "FAILED"),
        ("asp.net", {"d": '{"Success": false}'}, "FAILED"),
        ("a2a", {"id": "t1", "status": {"state": "failed"}}, "FAILED"),
        ("feishu", {"code": 19021, "msg": "sign match fail", "data": {}}, "UNKNOWN"),
        ("feishu done", {"code": 0, "msg": "success", "data": {}}, DONE),
        ("aliyun", {"Code": "isv.MOBILE_NUMBER_ILLEGAL", "Message": "x", "RequestId": "1"}, "UNKNOWN"),
        ("aliyun done", {"Code": "OK", "Message": "OK"}, DONE),
        ("a coupon", {"id": 1, "code": "SAVE10", "message": "Ten off"}, DONE),
        (
            "bigquery",
            {"kind": "x", "insertErrors": [{"index": 0, "errors": [{"reason": "invalid"}]}]},
            "FAILED",
        ),
        ("google ads", {"results": [{}], "partialFailureError": {"code": 3}}, PARTLY),
        ("jira bulk", {"issues": [{"id": "1"}], "errors": [{"status": 400}]}, PARTLY),
        (
            "hubspot",
            {"status": "COMPLETE", "results": [{"id": "1"}], "errors": [{"status": "error"}]},
            PARTLY,
        ),
        ("a batch with an id", {"id": "b1", "results": [{"status": "failed"}, {"status": "sent"}]}, PARTLY),
        ("shopify", {"transaction": {"id": 1, "status": "failure"}}, "UNKNOWN"),
        ("stripe 3ds", {"id": "pi_1", "status": "requires_action"}, "UNKNOWN"),
        ("stripe charge", {"id": "ch_1", "refunded": False, "failure_code": None, "created": 0}, DONE),
        ("paypal", {"id": "1", "status": "PAYER_ACTION_REQUIRED"}, "UNKNOWN"),
        ("elasticsearch", {"took": 3, "deleted": 0, "failures": []}, "UNKNOWN"),
        ("elasticsearch done", {"updated": 2, "deleted": 0, "failures": []}, DONE),
        ("mongo", {"matchedCount": 0, "modifiedCount": 0}, "UNKNOWN"),
        ("mongo upsert", {"matchedCount": 0, "modifiedCount": 0, "upsertedId": "a"}, DONE),
        ("php", {"success": 0}, "FAILED"),
        ("a flag as text", {"success": "False"}, "FAILED"),
        ("failed", {"failed": True}, "FAILED"),
        ("not delivered", {"delivered": False, "reason": "suppressed"}, "UNKNOWN"),
        ("skipped", {"status": "skipped"}, "UNKNOWN"),
        ("a compound state", {"status": "payment_failed"}, "FAILED"),
        ("rate limited", {"status": "rate_limited"}, "FAILED"),
        ("nok", {"status": "NOK"}, "FAILED"),
        ("a bare message", {"message": "Invalid API key"}, "UNKNOWN"),
        ("mailgun", {"id": "<1@a>", "message": "Queued. Thank you."}, DONE),
        ("a code for no error", {"error_code": "0000", "errcode": 200}, DONE),
        ("a switch", {"name": "lamp", "state": False}, DONE),
        ("a thing's history", {"sid": "CA1", "attempts": [{"status": "failed"}]}, DONE),
        ("docker push", b'{"status": "Preparing"}\r\n{"error": "denied"}\r\n', "FAILED"),
        ("docker push done", b'{"status": "Preparing"}\r\n{"status": "Pushed"}\r\n', DONE),
        ("python's NaN", b'{"ok": false, "score": NaN}', "UNKNOWN"),
        ("soap", soap("<s:Fault><faultstring>no</faultstring></s:Fault>"), "FAILED"),
        ("soap done", soap("<r><success>true</success><errors/><note>Fault</note></r>"), DONE),
        ("salesforce soap", soap(f"<r><a>{'x' * 3000}</a><success>false</success></r>"), "FAILED"),
        ("ebay", b"<AddItemResponse><Ack>Failure</Ack></AddItemResponse>", "FAILED"),
        ("namecheap", b'<ApiResponse Status="ERROR"></ApiResponse>', "FAILED"),
        (
            "s3 delete",
            b"<DeleteResult><Deleted/><Error><Code>AccessDenied</Code></Error></DeleteResult>",
            "UNKNOWN",
        ),
        ("paypal nvp", b"TIMESTAMP=1&ACK=Failure&L_ERRORCODE0=10002", "FAILED"),
        ("clickatell", b"ERR: 001, Authentication failed", "FAILED"),
        ("a webhook", b"ok", DONE),
        ("google batch", multipart("HTTP/1.1 403 Forbidden"), "FAILED"),
        ("odata batch", multipart("HTTP/1.1 201 Created", "HTTP/1.1 400 Bad Request"), PARTLY),
        ("google batch done", multipart("HTTP/1.1 200 OK"), DONE),
    ),
)
def test_the_answer_to_a_write(answer, effect):
    assert told({"to": "ann"}, answer, "POST /v1/notes", gives={}) == f"writes {effect}"


@pytest.mark.parametrize(
    ("line", "asked", "answer", "effect"),
    rows(
        ("err is in referrals", "POST /referrals", {}, {"status": "error"}, "FAILED"),
        ("deny", "POST /requests/7/deny", {}, {"id": 7, "status": "denied"}, DONE),
        ("supabase insert", "POST /runs", [{"status": "failed"}], [{"id": 1, "status": "failed"}], DONE),
        ("supabase update", "PATCH /runs?id=eq.7", {"note": "x"}, [], "UNKNOWN"),
        (
            "an edit of what had failed",
            "PATCH /runs/7",
            {"note": "x"},
            {"id": 7, "status": "failed"},
            "UNKNOWN",
        ),
        ("github status", "POST /statuses/a", {"state": "failure"}, {"id": 1, "state": "failure"}, DONE),
        (
            "sendgrid",
            "POST /mail/send",
            {"mail_settings": {"sandbox_mode": {"enable": True}}},
            b"",
            "UNKNOWN",
        ),
        (
            "sendgrid live",
            "POST /mail/send",
            {"mail_settings": {"sandbox_mode": {"enable": False}}},
            b"",
            DONE,
        ),
        ("mailgun", "POST /messages?o:testmode=yes", {}, {"id": "1"}, "UNKNOWN"),
    ),
)
def test_an_answer_in_the_light_of_its_request(line, asked, answer, effect):
    assert told(asked, answer, line) == f"writes {effect}"


@pytest.mark.parametrize(("place", "effect"), [("/orders/7", DONE), ("/users/sign_in?next=/", "UNKNOWN")])
def test_a_303_to_a_login_page_is_no_success(place, effect):
    assert told({}, b"", status=303, gives={"location": place}) == f"writes {effect}"


@pytest.mark.parametrize(
    ("answer", "effect"),
    rows(
        ("google maps", {"status": "REQUEST_DENIED", "error_message": "no", "results": []}, "FAILED"),
        ("google maps, none", {"status": "ZERO_RESULTS", "results": []}, DONE),
        ("telegram", {"ok": False, "error_code": 429, "description": "Too Many Requests"}, "FAILED"),
        ("cloudflare", {"success": False, "errors": [{"code": 1}], "messages": [], "result": None}, "FAILED"),
        ("with a time", {"success": False, "error": "quota", "timestamp": 1}, "FAILED"),
        ("a build", {"id": 1, "success": False}, DONE),
        ("soap", soap("<s:Fault/>"), "FAILED"),
        ("a job in xml", b"<job><status>failed</status></job>", DONE),
    ),
)
def test_the_answer_to_a_read(answer, effect):
    assert told(b"", answer, "GET /a") == f"reads {effect}"


def test_a_page_where_json_was_asked_for_is_no_result():
    page = {"answer": b"<!doctype html>", "line": "GET /a", "gives": {"content-type": "text/html"}}
    assert told(b"", headers={"accept": "application/json"}, **page) == "reads UNKNOWN"
    assert told(b"", headers={"accept": "*/*"}, **page) == "reads SUCCEEDED"


def does(*arguments, **options):
    fields = observe(*arguments, **options).fields()
    return "may write" if fields.get("presumed") else "writes" if fields["writes"] else "reads"


def odoo(method, *args):
    return rpc("call") | {"params": {"method": method, "args": ["db", 2, "pw", *args]}}


@pytest.mark.parametrize(
    ("line", "asked", "expected"),
    rows(
        ("jira", "POST /rest/api/3/search/jql", {}, "reads"),
        ("hubspot", "POST /crm/v3/objects/contacts/batch/read", {}, "reads"),
        ("elasticsearch", "POST /orders/_count", {}, "reads"),
        ("elasticsearch mget", "POST /_mget", {}, "reads"),
        ("elasticsearch delete", "POST /orders/_delete_by_query", {}, "writes"),
        ("dropbox", "POST /2/files/download", {}, "reads"),
        ("analytics", "POST /v1beta/properties/1:runReport", {}, "reads"),
        ("qdrant", "POST /collections/a/points/scroll", {}, "reads"),
        ("firecrawl", "POST /v1/scrape", {}, "reads"),
        ("a check", "POST /v1/addresses/validate", {}, "may write"),
        ("stripe preview", "POST /v1/invoices/create_preview", {}, "may write"),
        ("quickbooks", "POST /v3/company/1/estimate", {}, "writes"),
        ("a web search", "POST /search", {"query": "create table in postgres"}, "reads"),
        ("snowflake", "POST /api/v2/statements", {"statement": "SELECT 1"}, "reads"),
        ("bigquery", "POST /projects/a/queries", {"query": "WITH a AS (SELECT 1) SELECT * FROM a"}, "reads"),
        ("d1", "POST /database/1/query", {"sql": "-- add\nINSERT OR IGNORE INTO a VALUES (1)"}, "writes"),
        ("a support query", "POST /tickets", {"query": "Show me my bill"}, "writes"),
        ("graph batch", "POST /$batch", {"requests": [{"method": "GET", "url": "/me"}]}, "reads"),
        ("graph batch write", "POST /$batch", {"requests": [{"method": "POST", "url": "/me"}]}, "writes"),
        ("new monitors", "POST /monitors", {"checks": [{"method": "GET", "url": "/"}]}, "writes"),
        ("google batch", "POST /batch/gmail/v1", multipart("GET /a HTTP/1.1"), "reads"),
        ("google batch write", "POST /batch", multipart("GET /a", "DELETE /a"), "writes"),
        ("soap", "POST /ws", soap("<m:GetOrder/>"), "reads"),
        ("soap write", "POST /ws", soap("<m:CreateOrder/>"), "writes"),
        ("xml-rpc", "POST /xmlrpc.php", b"<methodCall><methodName>wp.getPosts</methodName>", "reads"),
        ("relay", "POST /graphql", {"doc_id": "1"}, "may write"),
        ("telegram by get", "GET /bot1:a/sendMessage?chat_id=1", b"", "may write"),
        ("a list of sends", "GET /send-history?page=1", b"", "reads"),
        ("odoo", "POST /jsonrpc", odoo("execute_kw", "res.partner", "search_read"), "reads"),
        ("odoo write", "POST /jsonrpc", odoo("execute_kw", "res.partner", "create"), "writes"),
        ("odoo login", "POST /jsonrpc", odoo("login"), "reads"),
        ("ethereum", "POST /", rpc("eth_feeHistory"), "reads"),
        ("ethereum write", "POST /", rpc("eth_sendRawTransaction"), "writes"),
    ),
)
def test_whether_a_request_writes(line, asked, expected):
    assert does(asked, {}, line, headers=XML if isinstance(asked, bytes) else JSON) == expected


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("API-post-search", {}, "reads"),
        ("API-post-database-query", {}, "reads"),
        ("API-post-page", {}, "writes"),
        ("slack_reply_to_thread", {}, "writes"),
        ("pull_request_read", {}, "reads"),
        ("whoami", {}, "reads"),
        ("atlassianUserInfo", {}, "may write"),
        ("refund_status", {}, "may write"),
        ("run_report", {}, "may write"),
        ("select_seat", {}, "may write"),
        ("manage_orders", {"action": "list"}, "reads"),
        ("api_request", {"method": "DELETE"}, "writes"),
        ("create_monitor", {"method": "GET"}, "writes"),
        ("web_search", {"query": "delete from a list in python"}, "reads"),
        ("create_ticket", {"query": "Show me my bill"}, "writes"),
        ("execute_sql", {"query": "-- count\nWITH a AS (SELECT 1) SELECT ';delete from a'"}, "reads"),
        ("execute_sql", {"query": "CALL pay(1)"}, "may write"),
        ("query", {"sql": "BEGIN; UPDATE orders o SET paid = true; COMMIT"}, "writes"),
        ("query", {"sql": "WITH a AS (DELETE FROM b RETURNING *) SELECT * FROM a"}, "writes"),
        ("query", {"sql": "CREATE UNIQUE INDEX a ON b (c)"}, "writes"),
    ],
)
def test_whether_a_tool_writes(name, arguments, expected):
    assert does(rpc("tools/call", name=name, arguments=arguments), {}) == expected


@pytest.mark.parametrize(
    ("name", "arguments", "text", "effect"),
    [
        ("refund", {}, "Refund failed: card declined", "UNKNOWN"),
        ("refund", {}, "An error occurred while refunding", "UNKNOWN"),
        ("refund", {}, "HTTP 403 Forbidden", "UNKNOWN"),
        ("refund", {}, "Order 7 not found", "UNKNOWN"),
        ("refund", {}, "Failed to refund", "FAILED"),
        ("refund", {}, "Refunded with no errors", DONE),
        ("refund", {"dry_run": True}, "Would refund $5", "UNKNOWN"),
        ("reject_claim", {}, "Claim rejected", DONE),
        ("create_issue", {"title": "Login failed"}, "Created issue Login failed", DONE),
        ("send_report", {"name": "Failed payments"}, "Failed payments was sent", DONE),
        ("get_balance", {}, "Error: rate limited", "UNKNOWN"),
        ("get_log", {}, "Build failed at step 3", DONE),
    ],
)
def test_a_tool_that_answers_in_words(name, arguments, text, effect):
    answer = {"id": 1, "result": {"content": [{"type": "text", "text": text}]}}
    assert observe(rpc("tools/call", name=name, arguments=arguments), answer).fields()["effect"] == effect


@pytest.mark.parametrize(
    ("query", "answer", "effect"),
    rows(
        ("linear", "mutation { a { success } }", {"data": {"a": {"success": True}}}, DONE),
        ("supabase", "mutation { a { affectedCount } }", {"data": {"a": {"affectedCount": 0}}}, "UNKNOWN"),
        ("a union", "mutation { a { message } }", {"data": {"a": {"message": "Card declined"}}}, "UNKNOWN"),
        ("a rehearsal", "mutation { a(dryRun: true) { id } }", {"data": {"a": {"id": 1}}}, "UNKNOWN"),
        ("github", "{ a { b } }", {"data": {"a": {"b": None}}, "errors": [{"path": ["a", "b"]}]}, "FAILED"),
    ),
)
def test_graphql(query, answer, effect):
    assert observe({"query": query}, answer).fields()["effect"] == effect
