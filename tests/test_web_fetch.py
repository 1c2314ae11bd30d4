"""`web_fetch`, against servers on loopback."""

import gzip
import socket
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

import pytest
from op_turns import offering, statuses, tried
from support import serving

HTML = (
    "<title>T</title><style>p {}</style><script>x('<p>')</script><p>Fish &amp;\n chips</p><![odd]><pre>a\n b</pre>R&D"
)
PAGES = {
    "/html": ("text/html", HTML.encode()),
    "/unclosed": ("text/html", b"text" + b"<a " * 100_000),
    "/sjis": ("text/plain; charset=shift_jis", "日本語".encode("shift_jis")),
    "/json": ("application/json; charset=utf-8", '\ufeff{"a": "<b>"}'.encode()),
    "/image": ("image/png", b"\x89PNG"),
    "/blob": ("application/octet-stream", b"\0\1"),
    "/charset": ("text/plain; charset=nonsense", b"x"),
}


@pytest.fixture
def site():
    class Site(BaseHTTPRequestHandler):
        seen = []

        def do_GET(self):
            self.seen.append((self.path, dict(self.headers)))
            _, _, path, query, _ = urlsplit(self.path)
            if path in PAGES:
                self.answer(200, PAGES[path][1], {"Content-Type": PAGES[path][0]})
            elif path == "/go":
                self.answer(302, b"", {"Location": query or "/go"})
            elif path == "/packed":
                self.answer(200, gzip.compress(b"a" * 20_000_000, 1), {"Content-Encoding": "gzip"})
            elif path == "/short":
                self.answer(200, b"half", {"Content-Length": "100"})
            elif path == "/endless":
                self.answer(200, b"", {})
                while True:
                    self.wfile.write(b"more " * 10_000)
            else:
                self.answer(404, b"not here", {})

        def answer(self, status, body, headers):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    with serving(Site) as Site.url:
        Site.port = urlsplit(Site.url).port
        yield Site


def fetch(url, **fields):
    return {"kind": "web_fetch", "url": url} | fields


def fetched(app, hosts, *ops, **env):
    offering(app, "web_fetch", permissions={"web.fetch": hosts})
    app.configure(permissions={"web.fetch": "allow"})
    return tried(app, *ops, env={"REYN_TRUST": "1"} | env)


def test_pages_come_as_text(app, site):
    (app.home / ".netrc").write_text("machine 127.0.0.1 login me password secret")
    paths = ("/html", "/unclosed", "/sjis", "/json", "/go?/sjis", "/packed", "/endless", "/absent")
    ops = [fetch(site.url + path) for path in paths]
    *whole, packed, endless, absent, cut = fetched(app, ["127.0.0.1"], *ops, fetch(f"{site.url}/sjis", max_length=2.0))
    assert [(page["status_code"], page["content"]) for page in whole] == [
        (200, text) for text in ("T\n\nFish & chips\n\na\n b\nR&D", "text", "日本語", '{"a": "<b>"}', "日本語")
    ]
    assert [(len(page["content"]), page["truncated"]) for page in (packed, endless)] == [(100_000, True)] * 2
    assert (absent["status"], absent["status_code"], absent["content"]) == ("error", 404, "not here")
    assert (cut["content"], cut["truncated"]) == ("日本", True)
    assert not any("Authorization" in headers for _, headers in site.seen)


def test_what_cannot_be_fetched_fails_the_op_alone(app, site):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        urls = [site.url + path for path in ("/image", "/blob", "/charset", "/go", "/short")]
        urls += [f"http://127.0.0.1:{deaf.getsockname()[1]}/", "http://127.0.0.1:99999/", "http://["]
        assert statuses(fetched(app, ["127.0.0.1"], *map(fetch, urls))) == ["error"] * len(urls)


def test_only_declared_hosts_are_reached(app, site):
    other = f"localhost:{site.port}"
    urls = [f"http://{other}/html", f"http://127.0.0.1@{other}/html", f"file://{app.root}/reyn.yaml", "words"]
    urls += [f"{site.url}/go?http://{other}/html", f"{site.url}/go?file://{app.root}/reyn.yaml"]
    assert statuses(fetched(app, [f"127.0.0.1:{site.port}"], *map(fetch, urls))) == ["denied"] * len(urls)
    assert [path[:3] for path, _ in site.seen] == ["/go", "/go"]


def test_a_wildcard_covers_no_spelling_of_loopback(app, site):
    hosts = ("127.0.0.1", "localhost", "LOCALHOST", "127.1", "2130706433", "0x7f.0.0.1", "[::ffff:127.0.0.1]")
    results = fetched(app, ["*"], *(fetch(f"http://{host}:{site.port}/html") for host in hosts))
    assert (statuses(results), site.seen) == (["denied"] * len(hosts), [])


def test_a_proxy_is_used_and_changes_no_rule(app, site):
    ops = [fetch(f"http://{host}:{site.port}/sjis") for host in ("localhost", "0x7f.0.0.1")]
    results = fetched(app, ["localhost", "*"], *ops, http_proxy=site.url, no_proxy="127.0.0.1")
    assert statuses(results) == ["ok", "denied"]
    assert [path for path, _ in site.seen] == [ops[0]["url"]]
