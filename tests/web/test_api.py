import csv
import io
from concurrent.futures import ThreadPoolExecutor
from typing import get_origin

import pytest
from pydantic import TypeAdapter

from settlewatch.service.api import models, reading
from settlewatch.service.web.gate import MOST_BYTES, MOST_PUSHED_BYTES

GOLD = {"market": "GOLD", "date": "2024-06-12"}
PUSHED = [{"market": "TIN", "contract": "2024-09", "date": "2024-06-12", "settle": 1.234}]


def post(client, path, body=None, **query):
    return client.post(f"/api/v1{path}", json=body, params=query)


def get(client, path, **query):
    response = client.get(f"/api/v1{path}", params=query)
    assert response.status_code == 200, response.text
    return response.json()


def about(item):
    return {key: item[key] for key in ("market", "contract", "date")}


class TestOnBothDatabases:
    @pytest.fixture
    def store_address(self, database):
        return database

    def test_a_script_works_through_the_list(self, site):
        ana = site.script()
        suspect, deferred, *others = get(ana, "/plan")
        right = round(suspect["settle"] / 10, 6)
        correction = about(suspect) | {"price": right, "seen": suspect["settle"], "note": "typo"}
        assert post(ana, "/checks", correction).json()["code"] == "needs_confirmation"
        assert post(ana, "/checks", correction | {"insists": True}).json()["new_value"] == right
        assert post(ana, "/plan/sign-off").json()["code"] == "conflict"
        assert (
            post(ana, f"/plan/items/{deferred['id']}/defer", {"note": "later"}).status_code == 204
        )

        promised = get(ana, "/summary")["residual_once_done"]
        for item in others:
            assert post(ana, "/checks", about(item) | {"item_id": item["id"]}).status_code == 200
        assert post(ana, "/plan/sign-off").json() == {"date": "2024-06-13"}
        summary = get(ana, "/summary")
        assert summary["residual_exposure"] == pytest.approx(promised)
        assert (summary["open_items"], summary["signed_by"]) == (0, "ana")

        exported = ana.get("/api/v1/plan", params={"date": "2024-06-13", "format": "csv"})
        first = next(csv.DictReader(io.StringIO(exported.text)))
        assert (float(first["checked_settle"]), first["signed_by"]) == (right, "ana")
        for path in ("/", "/list", "/audit", "/markets", "/market?name=cocoa"):
            assert "COCOA" in ana.get(path).text

    def test_malformed_requests_get_a_clear_4xx(self, site):
        ana, json = site.script(), {"Content-Type": "application/json"}
        bodies = [
            b"", b"{", b"[]", b"null", b"\xff\xfe\x00", b"[" * 20_000,
            b'{"market": "GOLD", "date": "2024-06-12", "price": NaN}',
            b'{"market": "GOLD", "date": "2024-06-12", "price": 1e999}',
            b'{"market": "GOLD", "date": "2024-06-12", "price": 1e300}',
            b'{"market": "GOLD", "date": "2024-06-12", "price": true}',
            b'{"market": "GOLD", "date": "2024-06-12", "by": "ben"}',
            b'{"market": "GOLD", "date": "2024-06-12", "note": "\\u0000"}',
            b'{"market": "GOLD", "date": "2024-06-12", "note": "\\ud800"}',
            b'{"market": "GOLD", "date": "2024-06-12", "\\ud800": 1}',
            b'{"market": "GOLD", "date": "2024-06-12", "contract": "soon"}',
            b'{"market": "GOLD", "date": "2024-06-12", "item_id": 99999999999999999999}',
            b'{"market": "GOLD", "date": "0001-01-01"}',
            b'{"market": "GOLD", "date": "2024-02-30"}',
            b'{"market": "\\u0000", "date": "2024-06-12"}',
            b'{"market": "\\ud800", "date": "2024-06-12"}',
        ]  # fmt: skip
        answers = [
            ana.post(f"/api/v1/{path}", content=body, headers=json)
            for body in bodies
            for path in ("checks", "prices", "plan/items/1/defer")
        ]
        files = [b"", b"\xff\xfe\x00", b"PK\x03\x04", b"market,date,settle\nTIN,soon,1\n"]
        answers += [ana.post("/api/v1/prices", content=file) for file in files]
        queries = [
            "plan?date=today", "plan?date=1999-01-01", "plan?format=xml", "exposure?limit=0",
            "exposure?market=%00", "revisions", "audit?before=99999999999999999999", "nothing",
            "exposure?market=GOLD&date=0001-01-01", "alerts?market=%ff", "checks",
        ]  # fmt: skip
        answers += [ana.get(f"/api/v1/{query}") for query in queries]
        answers += [post(ana, f"/checks/{path}") for path in ("0/approve", "7/approve", "1/erase")]
        answers += [post(ana, "/prices", PUSHED, **{name: "a\0"}) for name in ("file", "source")]
        answers += [ana.post("/api/v1/prices?market=a%00", content=b"date,settle\n2024-06-12,1")]
        answers += [post(ana, "/prices", [PUSHED[0] | {"date": "2999-01-01"}])]
        for answer in answers:
            assert 400 <= answer.status_code < 500, (answer.request.url, answer.request.content)
            assert models.Problem(**answer.json()).detail
        assert site.trail() == []


def test_oversized_requests_are_refused_whether_or_not_they_say_their_size(empty_site):
    ana = empty_site.script()
    limits = {
        "/api/v1/checks": MOST_BYTES,
        "/api/v1/prices": MOST_PUSHED_BYTES,
        "/login": MOST_BYTES,
    }
    for path, limit in limits.items():
        body, form = b"a" * (limit + 1), {"Content-Type": "application/x-www-form-urlencoded"}
        declared = ana.post(path, content=body, headers=form)
        assert (declared.status_code, f"{limit:,} bytes" in declared.text) == (413, True)
        assert ana.post(path, content=iter([body]), headers=form).status_code == 413


def test_every_listing_is_as_the_description_says(site):
    site.configure("checks: {second_approval: true}")
    ana = site.script()
    post(ana, "/checks", GOLD | {"price": 1, "insists": True})
    described = get(ana, "/openapi.json")
    for operations in described["paths"].values():
        assert all(operation["security"] == [{"token": []}] for operation in operations.values())
    listings = [r for r in reading.router.routes if get_origin(r.response_model) is list]
    for route in listings:
        takes = {field.name for field in route.dependant.query_params}
        market = "GOLD" if route.path == "/audit" else "COCOA"
        query = {"market": market} if "market" in takes else None
        answer = ana.get(f"/api/v1{route.path}", params=query)
        assert TypeAdapter(route.response_model).validate_json(answer.content, strict=True), route
    assert len(listings) == 7


def test_exposure_is_paged_and_says_how_many_there_are(site):
    ana = site.script()
    page = ana.get("/api/v1/exposure", params={"limit": 2, "offset": 3})
    assert (page.json(), page.headers["x-total-count"]) == (get(ana, "/exposure")[3:5], "6")


def test_the_same_check_sent_many_times_at_once_is_recorded_once(site):
    ana = site.script()
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: post(ana, "/checks", GOLD).json(), range(6)))
    assert sorted(answer["is_repeat"] for answer in answers) == [False] + [True] * 5
    assert site.trail() == [("ana", "confirmed")]


def test_a_correction_can_need_a_second_person(site):
    site.configure("checks: {second_approval: true}")
    ana, ben = site.script(), site.script("ben")
    check = post(ana, "/checks", GOLD | {"price": 7.5, "insists": True}).json()["check_id"]
    assert [row["check_id"] for row in get(ben, "/proposals")] == [check]
    assert post(ana, f"/checks/{check}/approve").status_code == 409
    assert 7.5 not in [row["settle"] for row in get(ana, "/prices", market="GOLD")]
    assert post(ben, f"/checks/{check}/approve", {"note": "seen"}).json()["action"] == "approved"
    assert 7.5 in [row["settle"] for row in get(ana, "/prices", market="GOLD")]


def test_pushed_prices_name_their_sender(empty_site):
    ana = empty_site.script()
    assert post(ana, "/prices", PUSHED, dry_run=True).json()["new"] == 1
    assert empty_site.trail() == []
    assert post(ana, "/prices", PUSHED).json()["new"] == 1
    file = b"Date;Settle\n11.06.2024;1,5\n13.06.2024;2,5\n"
    pushed = ana.post("/api/v1/prices?market=ZINC&source=broker&file=z.csv", content=file)
    assert pushed.json()["new"] == 2
    [tin], [zinc, _] = (get(ana, "/revisions", market=name) for name in ("TIN", "ZINC"))
    assert (tin["settle"], tin["contract"], tin["source"]) == (1.234, "2024-09", "inbox")
    assert (zinc["settle"], zinc["source"], zinc["file"]) == (1.5, "broker", "z.csv, pushed by ana")
    assert empty_site.trail() == [("ana", "pushed prices")] * 2
    assert "New prices have arrived" in ana.get("/").text


def test_a_push_cannot_pose_as_a_source_or_dodge_approval(empty_site):
    empty_site.configure("sources: [{name: Vendor, folder: v}]\nchecks: {second_approval: true}")
    ana, vendor = empty_site.script(), empty_site.script("vendor")
    revised = [PUSHED[0] | {"settle": 2}]
    for source in ("vendor", "VENDOR ", "Correction"):
        assert post(ana, "/prices", PUSHED, source=source).status_code in (403, 422)
    assert post(ana, "/prices", PUSHED).status_code == 200
    assert post(ana, "/prices", revised).status_code == 403
    assert [row["settle"] for row in get(ana, "/revisions", market="TIN")] == [1.234]
    assert post(vendor, "/prices", PUSHED, source="vendor").json()["new"] == 1
    assert post(vendor, "/prices", revised, source="vendor").json()["revised"] == 1


def test_a_push_cannot_dodge_approval_by_outranking_another_source(empty_site):
    empty_site.configure("sources: [{name: vendor, folder: v}]\nchecks: {second_approval: true}")
    ana, vendor = empty_site.script(), empty_site.script("vendor")
    for source in ("inbox", "ana"):  # seen first, so they outrank the broker
        post(ana, "/prices", [PUSHED[0] | {"market": source, "settle": 9}], source=source)
    empty_site.office.load("TIN,2024-09,2024-06-12,5", source="broker")
    for source in ("inbox", "ana"):
        assert post(ana, "/prices", PUSHED, source=source).status_code == 403
    assert [row["settle"] for row in get(ana, "/revisions", market="TIN")] == [5]

    own = [PUSHED[0] | {"market": "ana"}]
    assert post(ana, "/prices", own, source="ana").json()["revised"] == 1
    assert post(ana, "/prices", PUSHED, source="second opinion").json()["new"] == 1
    assert post(ana, "/prices", [PUSHED[0] | {"settle": 0}]).json()["skipped"]
    assert post(vendor, "/prices", PUSHED, source="vendor").json()["new"] == 1


def test_a_pushed_daily_contract_leaves_its_month_alone(empty_site):
    ana, settles = empty_site.script(), {"2024-12": 1, "2024-12-01": 2, "2024-12-02": 3}
    for contract, settle in settles.items():
        post(ana, "/prices", [PUSHED[0] | {"contract": contract, "settle": settle}])
    assert {row["contract"]: row["settle"] for row in get(ana, "/prices", market="TIN")} == settles


def test_a_misspelt_parameter_or_a_missing_content_type_is_named(empty_site):
    ana = empty_site.script()
    refused = post(ana, "/prices", PUSHED, dryrun=True)
    assert (refused.status_code, empty_site.trail()) == (422, [])
    assert "query.dryrun" in refused.text and "dry_run" in refused.text
    assert ana.get("/api/v1/plan?day=2024-06-12").status_code == 422
    assert get(ana, "/audit", **{"from": "2024-06-01"})
    assert "Content-Type" in ana.post("/api/v1/checks", content=b"{}").json()["detail"]
