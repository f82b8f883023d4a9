import json
import stat
from dataclasses import dataclass
from pathlib import Path

import pytest

from helpers import captured, from_yaml, help_of, output, problems, reloaded, run, write
from runcard import Config, diff, dump, explain, field, load, parse, to_dict
from runcard.schema.secret_names import is_secret_name

TOKEN = "hf_s3cr3tvalue"
SCHEMA = """
from dataclasses import dataclass
from runcard import Config, Problem, field

@dataclass
class Job(Config):
    hub_token: str | None = None
    pad_token: str = "<pad>"
    licence: str = field("", secret=True)
    url: str = ""
    port: int = 1
    env: dict[str, str] = field({})

    @property
    def remote(self):
        return f"https://{self.hub_token}@host"

    @property
    def devices(self):
        return 1

    def validate(self):
        if self.port == 0:
            yield Problem("{hub_token} needs {port} and {url}", ["hub_token", "port", "url"])
"""
namespace = {"__name__": __name__}
exec(SCHEMA, namespace)
Job = namespace["Job"]
COMMAND = ("--schema", "job.py:Job", "--config", "a.yaml")


@pytest.fixture(autouse=True)
def files(in_empty_folder, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    write("job.py", SCHEMA)
    write("a.yaml", "hub_token: ${env:HF_TOKEN}\nurl: https://${hub_token}@host")


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def test_which_names_are_secret():
    assert all(map(is_secret_name, ["hub_token", "api_key", "password", "DB_PASSWORD", "token", "wandb-api-key"]))
    assert not any(map(is_secret_name, ["pad_token", "eos_token", "max_tokens", "key", "text_key", "tokenizer"]))


@pytest.mark.parametrize("source", ["a.yaml", "literal.yaml"])
def test_no_report_shows_a_secret(source):
    write("literal.yaml", f"hub_token: {TOKEN}\nurl: https://{TOKEN}@host\nenv: {{API_KEY: abc}}\nlicence: xyz")
    config = load(Job, source)
    assert config.hub_token == TOKEN
    reports = [
        help_of(Job, "--config", source),
        str(explain(config)),
        str(explain(config, "remote")),
        str(explain(load(Job, source, {"hub_token": None, "url": ""}))),
        str(diff(Job(), config)),
        json.dumps(to_dict(config, flat=True)),
        captured(parse, Job, ["--config", source, "--port", "0"]).err,
        captured(parse, Job, ["--config", source, "--port", "${hub_token}"]).err,
    ]
    for text in reports:
        assert "***" in text
        assert not any(secret in text for secret in (TOKEN, "abc", "xyz")), text
    assert to_dict(config)["pad_token"] == "<pad>"


def test_a_change_of_secret_still_shows_in_a_diff():
    assert str(diff(Job(licence="a"), Job(licence="b"))) == "licence: '***' -> '***'"


def test_a_misspelt_key_does_not_show_its_line():
    report = run("check", write("b.yaml", f"hub_tokn: {TOKEN}"), "--schema", "job.py:Job", "--format", "json")
    assert "did you mean hub_token" in report.out
    assert TOKEN not in report.out + report.err
    assert TOKEN not in problems(Job, f"hub_token: [{TOKEN}")


@pytest.mark.parametrize("options", [{}, {"changed": True}, {"inputs": True}])
def test_a_dump_writes_the_variable(options):
    config = load(Job, "a.yaml")
    assert "hub_token: ${env:HF_TOKEN}\n" in dump(config, **options)
    assert TOKEN not in dump(config, **options)
    assert reloaded(config, **options) == config


def test_a_variable_of_a_layer_is_written_as_a_reference(monkeypatch):
    monkeypatch.setenv("APP_LICENCE", "abc")
    assert dump(load(Job, env_prefix="APP_"), changed=True) == "licence: ${env:APP_LICENCE}\n"


def test_no_file_of_a_sweep_holds_the_value():
    output("sweep", *COMMAND, "--vary", "port=1,2", "--output", "s")
    texts = [path.read_text() for path in Path("s").iterdir()]
    assert len(texts) == 2
    assert all("# remote: 'https://***@host'" in text and TOKEN not in text for text in texts)


def test_a_value_that_must_be_saved_is_for_its_owner_alone():
    config = from_yaml(Job, "licence: abc")
    Path("out.yaml").touch(0o644)
    with pytest.warns(UserWarning, match="out.yaml: licence: a secret is written as it is, so only you may read"):
        config.save("out.yaml")
    assert (mode("out.yaml"), load(Job, "out.yaml")) == (0o600, config)
    status, _, err = run(*COMMAND, "--output", "b.json")
    assert (status, mode("b.json")) == (0, 0o600)
    assert err.startswith("warning: b.json: licence: a secret")
    status, _, err = run("sweep", *COMMAND, "--vary", "licence=first,second", "--output", "s")
    assert {path.name: mode(path) for path in Path("s").iterdir()} == {"licence=1.yaml": 0o600, "licence=2.yaml": 0o600}
    assert err.count("warning") == 1


def test_a_file_without_a_secret_keeps_the_usual_mode():
    Path("usual").touch()
    Job().save("out.yaml")
    assert mode("out.yaml") == mode("usual")


def test_a_field_may_say_that_it_is_no_secret():
    @dataclass
    class Vocabulary(Config):
        token: str = field("a", secret=False)

    assert to_dict(load(Vocabulary, {"token": "b"})) == {"token": "b"}


def test_a_secrets_name_hides_only_what_may_be_text():
    @dataclass
    class Logins:
        refresh_token: int = 12345678
        api_key: tuple[str, int] = ("abcdef", 1)

    flat = to_dict(load(Logins), flat=True)
    assert (flat["refresh_token"], "abcdef" in str(flat)) == (12345678, False)
