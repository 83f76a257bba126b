"""What can be checked of deploy/ without a container engine, a cluster or a running systemd."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from streamstyle.services.cli import main

DEPLOY = Path(__file__).parents[2] / "deploy"
UNITS = sorted((DEPLOY / "systemd").glob("*.service"))


def check(*command):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0 and not result.stderr, result.stdout + result.stderr
    return result.stdout


def test_every_setting_named_is_one_that_a_command_reads():
    commands = [main.get_command(None, name) for name in main.list_commands(None)]
    known = {parameter.envvar for command in commands for parameter in command.params}
    files = [*filter(Path.is_file, DEPLOY.rglob("*")), DEPLOY.parent / "docs" / "deployment.md"]
    named = {name for file in files for name in re.findall(r"STREAMSTYLE_[A-Z_]+", file.read_text())}
    assert len(named) > 10 and named <= known


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.name)
def test_systemd_accepts_each_unit_and_rates_it_well_confined(unit, tmp_path):
    here = tmp_path / unit.name
    here.write_text(re.sub(r"/opt/streamstyle/bin/\w+", sys.executable, unit.read_text()))
    assert not check("systemd-analyze", "verify", here)
    check("systemd-analyze", "security", "--offline=true", "--threshold=20", here)


def test_compose_accepts_its_file():
    plugin = (
        shutil.which("docker")
        and not subprocess.run(["docker", "compose", "version"], capture_output=True, timeout=60).returncode
    )
    program = ("docker", "compose") if plugin else ("docker-compose",)
    services = yaml.safe_load(check(*program, "--file", DEPLOY / "compose.yaml", "config"))["services"]
    assert set(services) == {"setup", "service", "replay", "monitor", "counter"}
    assert all(service["read_only"] and service["cap_drop"] == ["ALL"] for service in services.values())


def test_the_image_runs_as_a_user_and_is_sent_only_what_it_copies():
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    assert re.findall(r"^USER (\d+)", dockerfile, re.M) == ["10001"]
    copied = {
        path for line in re.findall(r"^COPY (?!--)(.+)", dockerfile, re.M) for path in line.split()[:-1]
    }
    rules = re.findall(r"^[^#\n].*", (DEPLOY.parent / ".dockerignore").read_text(), re.M)
    assert rules[0] == "*" and copied == {rule[1:] for rule in rules if rule.startswith("!")}
    assert all(os.path.lexists(DEPLOY.parent / path) for path in copied)


def test_the_kubernetes_objects_and_pods_fit_their_schemas():
    validate = pytest.importorskip("kubernetes_validate").validate
    cluster, *others = yaml.safe_load_all((DEPLOY / "kuberay.yaml").read_text())
    groups = {group["groupName"]: group for group in cluster["spec"]["workerGroupSpecs"]}
    pods = [group["template"]["spec"] for group in (cluster["spec"]["headGroupSpec"], *groups.values())]
    for each in (*others, *({"apiVersion": "v1", "kind": "Pod", "spec": pod} for pod in pods)):
        validate(each, "1.31", strict=True)
    for pod in pods:
        (container,) = pod["containers"]
        assert {mount["name"] for mount in container["volumeMounts"]} == {
            each["name"] for each in pod["volumes"]
        }
    settings = {each["name"]: each.get("value") for each in pods[-1]["containers"][0]["env"]}
    assert int(settings["STREAMSTYLE_WORKERS"]) == groups["workers"]["replicas"]


def test_the_counter_on_kubernetes_has_the_settings_of_the_one_under_compose():
    *_, counter = yaml.safe_load_all((DEPLOY / "kuberay.yaml").read_text())
    pod = counter["spec"]["template"]["spec"]
    settings = {each["name"]: each["value"] for each in pod["containers"][0]["env"]}
    composed = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["counter"]["environment"]
    assert settings == {**composed, "STREAMSTYLE_FROM": "tcp://streamstyle:5556"}
    made = f"create secret generic {pod['volumes'][0]['secret']['secretName']} "
    assert made in (DEPLOY.parent / "docs" / "deployment.md").read_text()


def test_each_workers_init_container_gets_the_token():
    """KubeRay gives it the `env` of the worker's container, and nothing of its `envFrom`."""
    cluster = next(yaml.safe_load_all((DEPLOY / "kuberay.yaml").read_text()))
    for group in cluster["spec"]["workerGroupSpecs"]:
        settings = {each["name"]: each for each in group["template"]["spec"]["containers"][0]["env"]}
        assert settings["RAY_AUTH_MODE"]["value"] == "token"
        secret = settings["RAY_AUTH_TOKEN"]["valueFrom"]["secretKeyRef"]
        made = f"create secret generic {secret['name']} --from-literal={secret['key']}="
        assert made in (DEPLOY.parent / "docs" / "deployment.md").read_text()


def test_kustomize_adds_rays_settings():
    objects = {each["kind"]: each for each in yaml.safe_load_all(check("kubectl", "kustomize", DEPLOY))}
    (container,) = objects["RayCluster"]["spec"]["headGroupSpec"]["template"]["spec"]["containers"]
    assert {"configMapRef": objects["ConfigMap"]["metadata"]} in container["envFrom"]
    assert objects["ConfigMap"]["data"]["RAY_USAGE_STATS_ENABLED"] == "0"
