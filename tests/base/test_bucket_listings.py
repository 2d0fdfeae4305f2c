"""What another host writes shows at once. gcsfs runs on a dictionary, and reaches no network."""

import socket

import fsspec
import pytest
from etils.epath import backend
from gcsfs.core import GCSFileSystem

from jaxcap.base import buckets
from jaxcap.base.files import as_path, exists, file_stamp, names_in
from tests.bucket import PREFIX


@pytest.fixture
def sizes(bucket, monkeypatch):
    """The size of each object in the mock bucket, which epath now reaches through gcsfs."""
    sizes = {"run/lease": 1}

    class Offline(GCSFileSystem):
        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(str(path).removeprefix(PREFIX))

        async def _call(self, method, path, *arguments, prefix="", **_):
            records = {name: {"name": name, "size": size} for name, size in sizes.items()}
            if path == "b/{}/o":
                found = [records[name] for name in records if name.startswith(prefix or "")]
                return {"items": found}
            if arguments[-1] not in records:
                raise FileNotFoundError(arguments[-1])
            return records[arguments[-1]]

    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("No network is needed."))
    monkeypatch.setattr(fsspec, "filesystem", lambda *_, **__: Offline(token="anon", project=""))
    monkeypatch.setattr(type(bucket / ""), "_backend", backend.fsspec_backend)
    monkeypatch.setitem(fsspec.config.conf, "gcs", {})
    caches = (buckets._keep_no_listings, backend.fsspec_backend._get_filesystem)
    for cache in caches:
        cache.cache_clear()
    yield sizes
    for cache in caches:
        cache.cache_clear()


def test_what_another_host_writes_is_seen(bucket, sizes):
    list((bucket / "run").iterdir())  # The program may have used epath before jaxcap does.
    run = as_path(f"{bucket.url}/run")
    assert names_in(run) == ["lease"]

    sizes.update({"run/lease": 2, "run/config.yaml": 3})
    assert exists(run / "config.yaml")
    assert file_stamp(run / "lease")[0] == 2
    del sizes["run/lease"]
    assert not exists(run / "lease")
    assert names_in(run) == ["config.yaml"]


def test_listings_that_a_user_keeps_can_be_forgotten(bucket, sizes):
    fsspec.config.conf["gcs"]["use_listings_cache"] = True
    run = as_path(f"{bucket.url}/run")
    assert names_in(run) == ["lease"]
    sizes["run/config.yaml"] = 3
    assert names_in(run) == ["lease"]
    buckets.forget_listings(run.parent)
    assert sorted(names_in(run)) == ["config.yaml", "lease"]


def test_there_is_nothing_to_forget_without_fsspec(bucket, tmp_path):
    buckets.forget_listings(bucket / "run")
    buckets.forget_listings(tmp_path)
