import pytest
from hypothesis import HealthCheck, settings

import fontid

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolate_environment(tmp_path, monkeypatch):
    """Isolate each test from the user's font library and torchrun variables."""
    monkeypatch.setenv("FONTID_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("FONTID_DEBUG", "1")
    for name in ("RANK", "WORLD_SIZE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def identifier(tmp_path_factory):
    """An `Identifier` with the default model and an empty user library."""
    return fontid.Identifier(library=fontid.Library(tmp_path_factory.mktemp("empty") / "library"))
