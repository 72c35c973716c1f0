"""Checkpoints from a stand-in for the Hub on this machine, and checkpoints that were edited."""

import json
import shutil
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest
from huggingface_hub import constants

from baselines.errors import InputError
from dpt import Policy
from dpt.model import hub
from dpt.model.finding import decides_in_batches, find_record
from tests.helpers import ROOT

SHIPPED = ROOT / "experiments/checkpoints"
OLDER = ROOT / "tests/formats/0.6.0/ab_explorer/model"
OLD, NEW = "a" * 40, "b" * 40
find_batch_explorer = partial(find_record, in_batches=True)


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        server = self.server
        _, owner, name, _, revision, file = map(unquote, self.path.split("/"))
        server.asked.append((self.command, file))
        fault = server.faults.get((self.command, file))
        commit = server.revisions.get(revision, revision)
        if fault == "silent":
            return server.over.wait()
        if (owner, name) != ("owner", "name"):
            return self.refuse(401, "RepoNotFound")
        if commit not in server.commits:
            return self.refuse(404, "RevisionNotFound")
        if not (path := server.commits[commit] / file).exists():
            return self.refuse(404, "EntryNotFound")
        content = path.read_bytes()
        self.send_response(200)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", f'"{commit}-{file}"')
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content[:100] if fault else content)
        if fault == "stalled":
            server.over.wait()

    do_GET = do_HEAD

    def refuse(self, status, code):
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.commits = {OLD: SHIPPED / "river", NEW: SHIPPED / "gaussian_bandit"}
        server.revisions = {"main": NEW, "refs/pr/1": OLD}
        server.asked, server.faults, server.over = [], {}, threading.Event()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.over.set()
        server.shutdown()


def family(address):
    return find_record(address).recipe["task"]["family"]


def test_a_revision_is_pinned_and_a_branch_is_followed(server):
    assert family("hf://owner/name") == "gaussian_bandit"
    assert family("hf://owner/name@refs/pr/1") == family(f"hf://owner/name@{OLD}") == "river"
    server.asked.clear()
    assert family(f"hf://owner/name@{OLD}") == "river" and not server.asked
    server.revisions["main"] = OLD
    assert family("hf://owner/name") == "river"
    assert all(method == "HEAD" for method, _ in server.asked)


@pytest.mark.parametrize("folder", [SHIPPED / "ab_test_best", OLDER])
def test_an_explorer_for_batches_loads(server, folder):
    server.commits[NEW] = folder
    assert decides_in_batches("hf://owner/name")
    assert find_batch_explorer("hf://owner/name").recipe == find_batch_explorer(folder).recipe
    assert type(Policy("hf://owner/name", actions=2, traffic=1000)).__name__ == "BatchPolicy"


@pytest.mark.parametrize("record", [None, '{"epoch": 3}'])
def test_an_unrelated_repositorys_weights_are_not_fetched(server, tmp_path, record):
    server.commits[NEW] = tmp_path
    (tmp_path / "model.safetensors").write_text("weights")
    if record:
        (tmp_path / "checkpoint.json").write_text(record)
    with pytest.raises(InputError, match="hf://owner/name is not a checkpoint"):
        find_record("hf://owner/name")
    assert all(file.endswith(".json") for _, file in server.asked)


@pytest.mark.parametrize(
    ("asked", "fault", "cause"),
    [
        (("GET", "model.safetensors"), "cut", "could not be downloaded"),
        (("GET", "model.safetensors"), "stalled", "was silent"),
        (("HEAD", "checkpoint.json"), "silent", "was silent"),
    ],
)
def test_a_failed_download_is_explained_and_can_be_repeated(server, asked, fault, cause):
    server.faults[asked] = fault
    with pytest.MonkeyPatch.context() as patch, pytest.raises(InputError, match=cause):
        patch.setattr(hub, "TIMEOUT", 0.5)
        find_record("hf://owner/name")
    server.faults.clear()
    assert family("hf://owner/name") == "gaussian_bandit"


def test_a_download_is_mended_and_then_serves_offline(server, monkeypatch):
    folder = find_record("hf://owner/name").folder
    for file in ("checkpoint.json", "model.safetensors"):
        (folder / file).write_text("")
    assert family("hf://owner/name") == "gaussian_bandit"
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert family("hf://owner/name") == "gaussian_bandit"
    with pytest.raises(InputError, match="HF_HUB_OFFLINE"):
        find_record("hf://owner/name@refs/pr/1")


@pytest.mark.parametrize(
    ("given", "cause", "is_sent"),
    [
        ("hf://owner/other", "no such repository", True),
        ("hf://owner/name@v9", "no such branch", True),
        ("owner/name", "hf://owner/name@revision", False),
        ("hf://name", "hf://owner/name@revision", False),
        ("hf://owner/name@", "hf://owner/name@revision", False),
    ],
)
def test_a_wrong_name_is_explained(server, given, cause, is_sent):
    with pytest.raises(InputError, match=cause):
        Policy(given)
    assert bool(server.asked) == is_sent


def edit(path, change):
    record = json.loads(path.read_text())
    change(record)
    path.write_text(json.dumps(record))


@pytest.mark.parametrize(
    ("file", "change"),
    [
        ("config.json", lambda config: config["prior"].update(level=1.0)),
        ("checkpoint.json", lambda record: record["recipe"]["task"].update(aim="best")),
    ],
)
def test_an_edited_explorer_is_refused(tmp_path, file, change):
    folder = shutil.copytree(SHIPPED / "ab_test", tmp_path / "model")
    edit(folder / "checkpoint.json", lambda record: None)
    find_batch_explorer(folder)
    edit(folder / file, change)
    with pytest.raises(InputError, match=f"{file} has changed since it was saved"):
        find_batch_explorer(folder)


@pytest.mark.parametrize("prior", [{"spread": -1}, {"level": "high"}, {"other": 1}])
def test_an_older_explorer_opens_unless_it_makes_no_sense(tmp_path, prior):
    folder = shutil.copytree(OLDER, tmp_path / "model")
    find_batch_explorer(folder)
    edit(folder / "explorer.json", lambda record: record["prior"].update(prior))
    with pytest.raises(InputError, match="is damaged"):
        find_batch_explorer(folder)


def test_an_edited_record_of_any_other_checkpoint_is_refused(tiny_run, tmp_path):
    folder = shutil.copytree(tiny_run / "model", tmp_path / "model")
    edit(folder / "checkpoint.json", lambda record: record["recipe"].update(seed=9))
    with pytest.raises(InputError, match=r"checkpoint\.json has changed since it was saved"):
        find_record(folder)
