"""What the deployment checks share."""

import functools
import json
import subprocess

from tools.check_deploy import ROOT, compose_command

DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "helm" / "streamdet"
RULES = CHART / "monitoring" / "rules.yaml"
DASHBOARD = CHART / "monitoring" / "dashboard.json"


def output_of(*command, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=900, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@functools.cache
def compose_services():
    """As Compose itself reads them."""
    arguments = "--file", DEPLOY / "compose.yaml", "config", "--format", "json"
    return json.loads(output_of(*compose_command(), *arguments))["services"]


def mounted(service):
    """The repository's files by their paths in the service's container."""
    volumes = compose_services()[service]["volumes"]
    return {mount["target"]: ROOT / mount["source"] for mount in volumes if mount["type"] == "bind"}


def dockerfile(instruction):
    """The arguments of each such instruction."""
    lines = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "").splitlines()
    return [line.partition(" ")[2] for line in lines if line.startswith(f"{instruction} ")]
