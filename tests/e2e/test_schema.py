"""The JSON Schema of policy files, held against hutch's own reading of them."""
import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from documented import policies

SHARE = Path("/opt/hutch/share/hutch")
ENDPOINT = "network_policies: {a: {binaries: {path: /a}, endpoints: [{host: a.test, port: 1, %s}]}}"


@pytest.fixture(scope="module")
def schema():
    content = json.loads((SHARE / "policy.schema.json").read_text())
    jsonschema.Draft7Validator.check_schema(content)
    return jsonschema.Draft7Validator(content)


def test_every_profile_and_documented_policy_is_valid(schema, user):
    documented = policies()
    profiles = [path.read_text() for path in SHARE.glob("profiles/*.yaml")]
    assert documented and profiles
    for text in documented + profiles:
        schema.validate(yaml.safe_load(text))
        result = user.hutch("policy", "check", "/dev/stdin", input=text)
        assert result.returncode == 0, result.stderr


def test_it_agrees_with_hutch(schema, user):
    valid = ["", "read: ~", "allow: a.test", "allow:", "host_port: [80, '81:82']", "cpus: 0.5",
             "review: 'yes'", "home: fresh", "guard: {mode: off}", "network_middlewares: []",
             "filesystem-policy: {read-only: [/usr]}", "network_policies: []",
             ENDPOINT % "rules: [{allow: {method: GET, path: /a}}]", ENDPOINT % "mcp: {}"]
    invalid = ["alow: a.test", "allow: {a: b}", "allow: [[a.test]]", "home: new", "review: maybe",
               "image: [a, b]", "image:", "report: a.json", "mode: warn", "guard: {mode: loud}",
               "network_middlewares: [a]", "[a]", ENDPOINT % "hots: b", ENDPOINT % "mcp: {a: b}",
               ENDPOINT % "rules: [{allow: {methd: GET}}]"]
    for text in valid + invalid:
        accepted = user.hutch("policy", "check", "/dev/stdin", input=text).returncode == 0
        assert accepted == schema.is_valid(yaml.safe_load(text)) == (text in valid), text
