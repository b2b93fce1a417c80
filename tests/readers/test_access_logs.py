"""Apache's and nginx's access logs."""

import gzip

import pytest

BROWSER = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
TIME = "2025-03-13 08:01:00"


def line(url="/news", who="192.0.2.1 - -", status=200, agent=BROWSER, method="GET", day=13):
    stamp = f"[{day}/Mar/2025:08:01:00 +0100]"
    return f'{who} {stamp} "{method} {url} HTTP/1.1" {status} 512 "-" "{agent}"\n'


@pytest.fixture(params=["in place", "row by row"])
def both(request, read):
    """DuckDB cannot read UTF-16 in place."""
    encoding = "utf-8" if request.param == "in place" else "utf-16"
    return lambda *lines, **options: read("".join(lines).encode(encoding), **options)


def test_the_user_is_the_name_or_else_the_address_and_browser(both):
    result = both(
        line(who="192.0.2.1 - ana"),
        line(who="192.0.2.2 - Zo\\xC3\\xAB 5%"),
        line(),
        line(agent='Kite/1.0 (\\"beta\\")'),
        line(who='2001:db8::1 - ""', agent="-"),
        line(who="example.org:443 192.0.2.3 - bo"),
        line(who="192.0.2.4, 10.0.0.1 - -"),
        line(who="10.0.0.1 - -").replace("\n", ' "192.0.2.5, 10.0.0.2"\n'),
        line(who="192.0.2.6 - -").replace("\n", ' "192.0.2.7" 0.004\n'),
        line(who="192.0.2.8 - -").partition(' "-"')[0] + "\n",
    )
    anonymous = [f"192.0.2.{n} {BROWSER}" for n in (1, 4, 5, 6)]
    others = ["192.0.2.1 Kite/1.0 (\\x22beta\\x22)", "192.0.2.8", "2001:db8::1"]
    assert result["user"] == sorted(["ana", "Zoë 5%", "bo", *anonymous, *others])


def test_the_app_is_the_first_part_of_the_path(both):
    apps = {
        "/": "/",
        "/?a=b/c.css": "/",
        "/news/2025/tides.html?id=3": "news",
        "//shop;jsessionid=1/cart": "shop",
        "/caf%C3%A9+bar/": "café+bar",
        "/caf\\xC3\\xA9": "café",
        "/100%FF": "100%FF",
        "http://example.org/blog/1": "blog",
    }
    assert both(*map(line, apps))["app"] == list(apps.values())


def test_other_parts_may_be_chosen(read):
    log = line("/news/1?a=b", who="example.org 192.0.2.1 - ana") + line("/a.css") + line("/shop")
    result = read(log, app_col="path", keep=("host",), where="section = 'news'")
    assert (result.rows, result["host"]) == ([("ana", "/news/1", TIME)], ["example.org"])
    assert len(read(log, preset="none", app_col="traffic").events) == 3


def test_what_is_no_page_view_is_ignored_and_counted(both):
    result = both(
        line(status=304),
        *(line(url) for url in ("/a/b.CSS?v=1", "/favicon.ico", "/robots.txt", "/.well-known/x")),
        line(status=404),
        line(who="192.0.2.1 - [guess]", status=401),
        line(status=502),
        line(status=400).replace("GET /news HTTP/1.1", "\\x16\\x03\\x01"),
        line(method="HEAD"),
        line("*", method="OPTIONS"),
        line(agent="Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"),
        line(agent="curl/8.5.0"),
    )
    assert (result["app"], result.tallies) == (["news"], [(13, 12, 0)])


def test_the_offset_is_the_servers_so_a_zone_wins(read):
    assert read(line())["time"] == [TIME]
    assert read(line(), tz="Asia/Tokyo")["time"] == ["2025-03-13 16:01:00"]
    iso = line().replace("13/Mar/2025:08:01:00 +0100", "2025-03-13T08:01:00+01:00")
    assert read(iso)["time"] == [TIME]


def test_a_folder_of_rotated_logs(read, tmp_path):
    read.write("nginx/access.log", "")
    read.write("nginx/access.log.1", line(day=15))
    read.write("nginx/access.log.2.gz", gzip.compress(line(day=14).encode()))
    for name in "error.log", "error.log.2.gz", "example.org-error_log":
        read.write(f"nginx/{name}", "2025/03/13 08:01:00 [error] 7#7: no such file\n")
    assert [time[8:10] for time in read(tmp_path / "nginx")["time"]] == ["14", "15"]


@pytest.mark.parametrize("broken", [line()[:-30] + "\n", "junk\n", line().replace("Mar", "Foo")])
def test_a_broken_line_is_one_bad_row(read, broken):
    log = broken + "\n" + line("/a") + line("/b")
    assert read.error(log).startswith("log.csv, line 1: ")
    assert read(log, skip_bad_rows=True, max_bad=0.5)["app"] == ["a", "b"]
