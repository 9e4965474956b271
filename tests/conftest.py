import os
from pathlib import Path

import pytest
from hypothesis import settings

import edgewise
from edgewise.data.molecules import import_ogb
from tests import samples

import_ogb()
settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """One home for all tests, since a new MLflow store takes seconds."""
    folder = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDGEWISE_HOME", str(folder))
        for name in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS", "EDGEWISE_WORKSPACE", "EDGEWISE_SERVE_TOKEN"):
            patch.delenv(name, raising=False)
        yield folder


@pytest.fixture(scope="session")
def public_data():
    if not os.environ.get("EDGEWISE_TEST_DATA"):
        pytest.skip("EDGEWISE_TEST_DATA is not set")
    return Path(os.environ["EDGEWISE_TEST_DATA"])


@pytest.fixture(scope="session")
def communities(tmp_path_factory):
    return samples.write_communities(tmp_path_factory.mktemp("communities"))


@pytest.fixture(scope="session")
def molecules(tmp_path_factory):
    return samples.write_molecules(tmp_path_factory.mktemp("molecules"))


@pytest.fixture(scope="session")
def requests(communities, molecules):
    return samples.requests(communities, molecules)


@pytest.fixture(scope="session")
def results(home, requests):
    """A trained model of each kind."""
    kinds = {
        "node": "node_classification",
        "link": "link_prediction",
        "graph": "graph_classification",
        "embedding": "node2vec",
    }
    return {
        kind: edgewise.train(requests[name], train_config={"epochs": 30}, progress=False)
        for kind, name in kinds.items()
    }
