"""Gives JAX eight CPU devices, and keeps the tests away from the user's cache and the network.

`JAXCAP_TEST_PLATFORM=cuda pytest tests/models` computes on a GPU instead.
"""

import gc
import importlib.metadata
import logging
import os
import tempfile
from pathlib import Path

# The tests spend their time compiling, mostly the same few programs.
_COMPILED = tempfile.TemporaryDirectory()
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", _COMPILED.name)
os.environ.update(
    JAX_PLATFORMS=os.environ.get("JAXCAP_TEST_PLATFORM", "cpu"),
    JAX_NUM_CPU_DEVICES="8",
    JAX_DISABLE_MOST_OPTIMIZATIONS="1",
    JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0.2",
    HF_HUB_OFFLINE="1",
)
if os.environ["JAX_PLATFORMS"] != "cpu":
    os.environ.update(
        JAX_PLATFORMS=os.environ["JAX_PLATFORMS"] + ",cpu",
        JAX_DISABLE_MOST_OPTIMIZATIONS="0",
        XLA_PYTHON_CLIENT_PREALLOCATE="false",
    )
    os.environ.setdefault("XLA_FLAGS", "--xla_gpu_autotune_level=0")  # Tuning is slow.
# Halves the time to compile. XLA aborts on a flag that it does not know, so only where tried.
if importlib.metadata.version("jaxlib").startswith("0.10."):
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")
# Tracing makes so many objects that collecting as often as usual takes a tenth of the time.
gc.set_threshold(50_000)

import pytest  # noqa: E402

from tests import tiny_smolvlm, toys  # noqa: E402
from tests.browser import browser  # noqa: E402, F401
from tests.bucket import bucket  # noqa: E402, F401

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
_OF_EQUATIONS = ("models", "losses", "decoding")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Whichever test first asks for one of these has to wait for it."""
    for item in items:
        if {"change_run", "group_run", "browser", "wheel"} & set(item.fixturenames):
            item.add_marker("slow")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAXCAP_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module", autouse=True)
def room_for_compiled_programs():
    """Every kernel is mapped into memory, and Linux allows a process about 65,000 mappings."""
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > 30_000:
        import jax

        jax.clear_caches()
        gc.collect()


@pytest.fixture(autouse=True)
def fresh_logger():
    """The command line gives jaxcap's logger a handler of its own, which must not outlive it."""
    logger = logging.getLogger("jaxcap")
    logger.handlers, logger.propagate = [], True


@pytest.fixture
def log(caplog):
    caplog.set_level(logging.INFO, "jaxcap")
    return caplog


@pytest.fixture
def without_reports(monkeypatch):
    """Drawing takes a third of a toy run's time."""
    monkeypatch.setattr("jaxcap.inference.examples.store_gallery", lambda *_: None)
    monkeypatch.setattr("jaxcap.report.write_report", lambda *_: None)


@pytest.fixture(autouse=True)
def exact_products_for_equations(request):
    """Accelerators round products by default. Only the tests of equations are spared that."""
    if os.environ["JAX_PLATFORMS"] == "cpu" or request.path.parent.name not in _OF_EQUATIONS:
        yield
        return
    import jax

    with jax.default_matmul_precision("highest"):
        yield


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def toy_backbone(tmp_path_factory):
    tensors = toys.resnet_tensors(blocks=[1, 1], bottleneck=False)
    return toys.write_backbone(tmp_path_factory.mktemp("backbone"), tensors)


@pytest.fixture
def with_bfloat16(monkeypatch):
    """The shortcuts round on any processor."""
    monkeypatch.setattr("jaxcap.devices.precision._has_bfloat16", lambda: True)
    monkeypatch.setattr("jaxcap.models.captioner._loaded", [])


@pytest.fixture(scope="session")
def toy_smolvlm(tmp_path_factory):
    return tiny_smolvlm.write(tmp_path_factory.mktemp("smolvlm"))


@pytest.fixture(scope="session")
def change_config(tmp_path_factory, toy_backbone):
    folder = tmp_path_factory.mktemp("change")
    data = toys.write_pairs(folder / "data")
    return toys.write_config(folder / "change.yaml", toys.CHANGE_CONFIG, data, toy_backbone)


@pytest.fixture(scope="session")
def group_config(tmp_path_factory, toy_backbone):
    folder = tmp_path_factory.mktemp("group")
    data = toys.write_photos(folder / "data")
    return toys.write_config(folder / "group.yaml", toys.GROUP_CONFIG, data, toy_backbone)


@pytest.fixture(scope="session")
def change_run(change_config):
    """A trained VACC run, which tests must leave as it is."""
    from jaxcap import fit, load_config

    return fit(load_config(change_config), change_config.parent / "run")


@pytest.fixture(scope="session")
def group_run(group_config):
    """A trained GdisCap run, which tests must leave as it is."""
    from jaxcap import fit, load_config

    return fit(load_config(group_config), group_config.parent / "run")
