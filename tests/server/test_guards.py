import re
import shutil
import sys
from pathlib import Path

from baod_d2.cli import main
from baod_d2.server.guards import MOST_BYTES
from helpers import ROOT
from serving import Annotator, annotate, checked, client_for, served


def test_only_the_servers_own_host_and_origin_are_answered(client):
    own = str(client.base_url).rstrip("/")
    for headers in ({"Origin": own}, {"Host": "localhost:9"}, {"Host": "[::1]:9"}, {"Sec-Fetch-Site": "same-origin"}):
        checked(client.get("/api/state", headers=headers))
    foreign = [
        *({"Host": host} for host in ("evil.example", "localhost.evil.example", "[broken")),
        *({"Origin": origin} for origin in ("https://evil.example", "null", "http://127.0.0.1:1")),
        {"Sec-Fetch-Site": "cross-site"},
    ]
    for headers in foreign:
        assert checked(client.put("/api/budget", json={"total": 1}, headers=headers), 403)["code"] == "forbidden"
    state = client.get("/api/state")
    assert state.json()["budget"]["total"] == 1200
    assert state.headers["Content-Security-Policy"] in (ROOT / "docs" / "api.md").read_text()


def test_a_shared_server_needs_its_token_everywhere(folder, keys):
    with served(folder, token="secret") as client:
        for route in (
            "/",
            "/?token=wrong",
            "/?token=é",
            "/api/state?token=secret",
            "/openapi.json",
            f"/api/images/{keys[0]}",
        ):
            assert client.get(route).status_code == 401
        checked(client.get("/api/state", headers={"Authorization": "Bearer secre"}), 401)
        checked(client.get("/api/state", headers={"Authorization": "Bearer secret", "Host": "studio.example"}))
        welcome = client.get("/?token=secret")
        assert (welcome.status_code, welcome.headers["Location"]) == (303, "./")
        assert "HttpOnly" in welcome.headers["Set-Cookie"]
        checked(client.get("/api/state"))
        checked(client.get("/api/state", headers={"Origin": "https://evil.example"}), 403)


def test_oversized_and_senseless_requests_are_refused(client, keys):
    as_json = {"Content-Type": "application/json"}
    for body in (b" " * (MOST_BYTES + 1), (b" " * 2**16 for _ in range(MOST_BYTES // 2**16 + 1))):
        assert checked(client.post("/api/answers", content=body, headers=as_json), 413)["code"] == "too_large"
    answer = '{"annotator": "A", "answers": [{"question": %s, "seconds": %s, "made_at": 1, "skip": true}]}'
    for body in (
        "{",
        answer % (1, "NaN"),
        answer % (1, -1),
        answer % (10**30, 1),
        answer.replace("A", r"\ud800") % (1, 1),
    ):
        assert checked(client.post("/api/answers", content=body, headers=as_json), 422)["code"] == "invalid"
    for name in ("", " ", "a" * 61, "a\nb"):
        checked(client.post("/api/questions", json={"annotator": name}), 422)
    checked(client.get(f"/api/images/{keys[0]}?size=100000"), 422)
    for route in ("/api/images/..%2F..%2Fledger.sqlite", "/%2e%2e/app.py", "/api/images/unknown", "/api/labels/x"):
        assert checked(client.get(route), 404)["code"] == "not_found"
    name = "<img src=x> '); DROP TABLE events; -- 鳥"
    assert Annotator(client, name).questions()
    assert checked(client.get("/api/state"))["annotators"] == [name]


def test_the_documented_routes_are_those_of_the_schema(client):
    paths = checked(client.get("/openapi.json"))["paths"]
    offered = {(method.upper(), path) for path, methods in paths.items() for method in methods}
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    documented = re.findall(r"^\| `(GET|PUT|POST|DELETE) ([^?`]+)", manual, re.MULTILINE)
    assert {(method, f"/api{path}") for method, path in documented} == offered


def test_the_command_prints_its_link_needs_no_torch_and_stops_cleanly(folder):
    with annotate(folder, "--host", "127.0.0.1") as (process, link), client_for(link.split("?")[0]) as client:
        assert client.get("/api/state").status_code == 401
        client.get(link)
        assert Annotator(client).questions()
        if sys.platform == "linux":
            libraries = Path(f"/proc/{process.pid}/maps").read_text()
            assert ("numpy" in libraries, "torch" in libraries) == (True, False)
        process.terminate()
        assert process.wait(60) == 0
    assert (folder / "live" / "token").stat().st_mode & 0o077 == 0
    assert not (folder / "ledger.sqlite-wal").exists()


def test_bad_options_are_refused(folder, client, tmp_path, new_campaign, capsys):
    other = shutil.copytree(new_campaign, tmp_path / "other")
    cases = {"is in use": (other, client.base_url.port), "65535": (other, 70000), "not a campaign": (tmp_path, 0)}
    for message, (place, port) in cases.items():
        assert main(["annotate", str(place), "--no-browser", "--port", str(port)]) == 1
        assert message in capsys.readouterr().err
