"""`Partial`, and torch's two scalar types."""

import copy
import functools
import pickle
from dataclasses import dataclass

import pytest

from helpers import PRELUDE, flag_problems, from_yaml, help_of, holding, problems, python, reloaded, warned
from runcard import ConfigError, Partial, dump, explain, field, load, parse, to_dict


class Adam:
    """Adaptive moments.

    Args:
        lr: The learning rate. (default: 1e-3)
    """

    def __init__(self, params, lr: float = 1e-3, betas: tuple[float, float] = (0.9, 0.999), hook=print):
        self.arguments = (params, lr, betas)


class SGD:
    def __init__(self, params, lr=0.1, momentum=0):
        self.arguments = (params, lr, momentum)


class Logged(Adam):
    def __init__(self, params, every: int = 1, **kwargs):
        self.arguments = (every, kwargs)


def linear(inputs: int, outputs: int, bias: bool = True):
    return inputs, outputs, bias


@dataclass
class Job:
    optimizer: Partial[Adam] | Partial[SGD] = Partial(Adam, lr=0.5)
    layer: Partial[linear] = field(default_factory=Partial[linear])


def test_the_call_adds_the_rest():
    config = parse(Job, "--betas 0.8 0.9 --outputs 4")
    assert config.optimizer("weights").arguments == ("weights", 0.5, (0.8, 0.9))
    assert config.optimizer("weights", 2.0).arguments[1] == config.optimizer("weights", lr=2.0).arguments[1] == 2.0
    assert (config.optimizer.lr, config.layer(3)) == (0.5, (3, 4, True))
    assert parse(Job, []) == Job()


def test_keys_are_checked_against_the_signature():
    assert problems(Job, "optimizer:\n  lrr: 1\n  betas: [1]\nlayer: {bias: 7}").splitlines() == [
        "a.yaml:2: optimizer.lrr: unknown key; did you mean optimizer.lr?",
        "a.yaml:3: optimizer.betas: expected 2 values, found 1",
        'a.yaml:4: layer.bias: "7" is not true or false',
    ]
    with pytest.raises(TypeError, match="Adam has no parameter lrr; did you mean lr?"):
        Partial(Adam, lrr=1)


def test_a_union_chooses_by_name_and_never_by_import():
    assert parse(Job, "--optimizer sgd --momentum 0.9").optimizer([]).arguments == ([], 0.5, 0.9)
    assert (
        problems(Job, "optimizer: {type: os.system}") == 'a.yaml:1: optimizer.type: "os.system" is not one of Adam, SGD'
    )
    assert parse(holding(Partial[Adam | SGD | None], None), "--x sgd").x == Partial(SGD)


@pytest.mark.parametrize("words", ["", "--optimizer sgd --momentum 0.9", "--inputs 3 --lr 1e-5"])
@pytest.mark.parametrize("options", [{}, {"changed": True}, {"inputs": True}])
def test_dumps_reload(words, options):
    config = parse(Job, words)
    assert reloaded(config, **options) == config == pickle.loads(pickle.dumps(config)) == copy.deepcopy(config)


def test_reports():
    config = parse(Job, "--lr 2")
    assert to_dict(config)["optimizer"]["type"] == "Adam"
    assert str(explain(config)) == "optimizer.lr: 2.0  (--lr)\n    overrides 0.5  (default)"
    assert "optimizer (Adam): Adaptive moments." in help_of(Job)
    assert "--optimizer.lr float The learning rate. (default: 0.5)" in help_of(Job)
    assert "--layer.inputs int (may be left to the call)" in help_of(Job)


@pytest.mark.parametrize(
    ("options", "lr"),
    [
        ({}, 1e-3),
        ({"default": Adam}, 1e-3),
        ({"default": Partial[Adam](lr=2.0)}, 2.0),
        ({"default": functools.partial(Adam, lr=2.0)}, 2.0),
        ({"default_factory": lambda: functools.partial(Adam, lr=2.0)}, 2.0),
    ],
)
def test_each_way_to_write_a_default(options, lr):
    cls = holding(Partial[Adam], **options)
    assert load(cls).x == Partial(Adam, lr=lr)
    assert parse(cls, "--betas 0 0").x == Partial(Adam, lr=lr, betas=(0.0, 0.0))
    assert reloaded(load(cls), changed=True) == load(cls)


def test_a_constructed_config_with_a_plain_partial_is_saved():
    cls = holding(Partial[Adam])
    assert from_yaml(cls, dump(cls(functools.partial(Adam, lr=2.0)))).x == Partial(Adam, lr=2.0)


def test_other_keywords():
    cls = holding(Partial[Logged])
    config, said = warned(cls, "--x.lr", "1", "--x.group", "a", "--x.evrey", "2")
    assert config.x([]).arguments == (1, {"lr": 1.0, "group": "a", "evrey": 2})
    assert said == "warning: --x.evrey: is no parameter of Logged, and goes to its **kwargs; did you mean every?"
    assert reloaded(config) == config
    assert flag_problems(cls, "--x.lr", "fast") == '--x.lr: "fast" is not a number'
    assert load(cls).x([]).arguments == (1, {})


def test_a_callable_without_a_signature():
    with pytest.raises(ConfigError, match="Python cannot tell the parameters of dict"):
        load(holding(Partial[dict]))


TORCH = """
import dataclasses, sys, runcard, torch
@dataclasses.dataclass
class Job:
    optimizer: runcard.Partial[torch.optim.Adam] | runcard.Partial[torch.optim.SGD] = torch.optim.Adam
    dtype: torch.dtype = torch.float32
    device: torch.device | None = None
    layer: runcard.Partial[torch.nn.Linear] = torch.nn.Linear
    either: str | torch.device = "cpu"
words = "--optimizer sgd --momentum 0.9 --dtype bf16 --device cuda:1 --either cuda --layer.dtype fp16"
config = runcard.parse(Job, words)
assert config.layer(2, 2).weight.dtype is torch.float16
open("saved.yaml", "w").write(runcard.dump(config))
assert runcard.load(Job, "saved.yaml") == config
optimizer = config.optimizer(torch.nn.Linear(2, 2).parameters())
print(type(optimizer).__name__, optimizer.defaults["momentum"], config.dtype, repr(config.device), repr(config.either))
runcard.parse(Job, "--dtype bflaot16 --device gpu")
"""


def test_with_the_real_torch():
    if python("-c", "import importlib.util as u; assert u.find_spec('torch')").status:
        pytest.skip("PyTorch is not installed")
    status, out, err = python("-c", PRELUDE + TORCH)
    assert (status, out) == (2, "SGD 0.9 torch.bfloat16 device(type='cuda', index=1) 'cuda'\n")
    assert '--dtype: "bflaot16" is not a dtype: torch has none of that name; did you mean bfloat16?' in err
    assert '--device: "gpu" is not a device' in err


def test_an_annotation_does_not_import_torch():
    code = (
        "import dataclasses, sys, runcard\n@dataclasses.dataclass\nclass Job:\n    dtype: 'torch.dtype | None' = None\n"
    )
    assert (
        python("-c", PRELUDE + code + "print(runcard.load(Job), 'torch' in sys.modules)").out
        == "Job(dtype=None) False\n"
    )


def test_beside_a_dict_no_key_is_lost_in_silence():
    config = from_yaml(holding(Partial[Logged] | dict | None, None), "x: {type: Logged, every: 2}", "x: {group: a}")
    assert config.x([]).arguments == (2, {"group": "a"})
    with pytest.warns(UserWarning, match=r"b.yaml:1: x: switches from Adam to a dict, and drops x.lr \(a.yaml:1\)"):
        assert from_yaml(holding(Partial[Adam] | dict | None, None), "x: {lr: 2}", "x: {group: a}").x == {"group": "a"}
