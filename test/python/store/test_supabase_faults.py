"""What a real API cannot be made to do on cue."""

import json
import threading
from base64 import urlsafe_b64encode
from contextlib import closing, contextmanager

import pytest
from support.http import Response, serve
from support.supabase import PUBLISHABLE_KEY, SECRET_KEY
from support.waiting import PATIENCE_SECONDS

from agent.store import supabase
from agent.store.database import StoreError
from agent.store.supabase import SupabaseReader


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    monkeypatch.setattr(supabase, "TIMEOUT_SECONDS", PATIENCE_SECONDS)


@contextmanager
def reading(answer, key=PUBLISHABLE_KEY):
    with serve(answer) as url, closing(SupabaseReader(url, key)) as reader:
        yield reader


def older_key(role):
    return f"eyJhbGciOiJIUzI1NiJ9.{urlsafe_b64encode(json.dumps({'role': role}).encode()).decode().rstrip('=')}.c2ln"


@pytest.mark.parametrize(
    ("key", "cause"),
    [(SECRET_KEY, "secret key"), (older_key("service_role"), "secret key"), ("sb_publishable_…", "copy it again")],
)
def test_a_key_that_is_not_publishable_is_refused_unsent(key, cause):
    requests = []
    with pytest.raises(StoreError, match=cause) as caught, reading(requests.append, key):
        pass
    assert key not in str(caught.value)
    assert requests == []


def test_an_older_anon_key_is_accepted():
    with reading(lambda _: Response([]), older_key("anon")) as reader:
        assert reader.rows("battles") == []


@pytest.mark.parametrize("url", ["project", "postgresql://me:hunter2@127.0.0.1/db"])
def test_a_url_that_is_not_the_apis_is_refused(url):
    with pytest.raises(StoreError, match="SUPABASE_URL should look like"):
        SupabaseReader(url, PUBLISHABLE_KEY)


def test_a_low_cap_and_rows_added_between_pages_lose_and_repeat_nothing():
    newest_first = [{"id": number} for number in range(10, 0, -1)]

    def answer(request):
        page = newest_first[int(request.query["offset"]) :][:3]
        newest_first.insert(0, {"id": len(newest_first) + 1})
        return Response(page)

    with reading(answer) as reader:
        assert [found["id"] for found in reader.rows("battles", columns=["id"], order=["-id"])] == [*range(10, 0, -1)]


def test_a_project_without_the_tables_reads_as_empty():
    missing = {"code": "PGRST205", "details": None, "hint": None, "message": "Could not find the table"}
    with reading(lambda _: Response(missing, 404)) as reader:
        assert reader.rows("battles") == []


@pytest.mark.parametrize(
    "response",
    [
        Response("<h1>Project\npaused</h1>", 503),
        Response("<h1>Some other site</h1>"),
        Response({"code": "42501", "details": None, "hint": None, "message": "permission denied"}, 401),
        None,
    ],
)
def test_a_failure_is_one_line_after_one_request(response):
    requests = []
    with reading(lambda request: requests.append(request) or response) as reader, pytest.raises(StoreError) as caught:
        reader.rows("battles")
    assert "\n" not in str(caught.value)
    assert len(requests) == 1


def test_a_silent_server_times_out(monkeypatch):
    monkeypatch.setattr(supabase, "TIMEOUT_SECONDS", 0.05)
    done = threading.Event()
    with (
        reading(lambda _: done.wait(PATIENCE_SECONDS) and None) as reader,
        pytest.raises(StoreError, match="timed out"),
    ):
        reader.rows("battles")
    done.set()
