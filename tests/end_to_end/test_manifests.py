import gzip
from importlib import import_module
from pathlib import Path

import jsonschema
import ray
import yaml
from ray.serve.schema import ServeDeploySchema

ROOT = Path(__file__).parents[2]


def forbid_unknown_fields(schema):
    if isinstance(schema, dict):
        if schema.get("type") == "object" and "properties" in schema:
            schema.setdefault("additionalProperties", False)
        for value in schema.values():
            forbid_unknown_fields(value)
    return schema


def test_the_ray_job_fits_kuberays_schema(public_data):
    definition = yaml.load(
        gzip.decompress((public_data / "kuberay/rayjobs.crd.yaml.gz").read_bytes()), yaml.CSafeLoader
    )
    (version,) = (version for version in definition["spec"]["versions"] if version["name"] == "v1")
    job = yaml.safe_load((ROOT / "k8s/train-job.yaml").read_text())
    jsonschema.Draft4Validator(forbid_unknown_fields(version["schema"]["openAPIV3Schema"])).validate(job)
    assert job["spec"]["rayClusterSpec"]["rayVersion"] == ray.__version__
    assert (ROOT / job["spec"]["entrypoint"].split()[-1]).is_file()


def test_the_serve_config_builds_its_applications():
    config = ServeDeploySchema.model_validate(yaml.safe_load((ROOT / "deploy/serve.yaml").read_text()))
    for application in config.applications:
        module, builder = application.import_path.split(":")
        assert isinstance(getattr(import_module(module), builder)(application.args), ray.serve.Application)
    assert len(config.applications) == 5
