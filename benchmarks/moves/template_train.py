"""lightning-hydra-template's training program on runcard. hydra_template.py runs it in a moved copy of the template."""

from dataclasses import dataclass
from typing import Any

from lightning import Trainer, seed_everything
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint, RichModelSummary, RichProgressBar
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger, WandbLogger
from src.data.mnist_datamodule import MNISTDataModule
from src.models.components.simple_dense_net import SimpleDenseNet
from src.models.mnist_module import MNISTLitModule
from torch.optim import Adam
from torch.optim.lr_scheduler import ReduceLROnPlateau

from runcard import Partial, field, parse


@dataclass
class Model:
    net: Partial[SimpleDenseNet]
    optimizer: Partial[Adam]
    scheduler: Partial[ReduceLROnPlateau] | None = None
    compile: bool = False


@dataclass
class Loggers:
    """An experiment may give keys to a logger that nobody has chosen. Those stay a dict, and start nothing."""

    csv: Partial[CSVLogger] | None = None
    tensorboard: Partial[TensorBoardLogger] | None = None
    wandb: Partial[WandbLogger] | dict[str, Any] | None = None
    aim: dict[str, Any] | None = None


@dataclass
class Paths:
    root_dir: str
    data_dir: str
    log_dir: str
    output_dir: str
    work_dir: str


@dataclass
class Extras:
    ignore_warnings: bool
    enforce_tags: bool
    print_config: bool


@dataclass
class Job:
    data: Partial[MNISTDataModule]
    model: Model
    trainer: Partial[Trainer]
    paths: Paths
    extras: Extras
    callbacks: dict[str, Partial[ModelCheckpoint | EarlyStopping | RichModelSummary | RichProgressBar]] | None = None
    logger: Loggers | None = None
    task_name: str = "train"
    tags: list[str] = field([])
    train: bool = True
    test: bool = True
    ckpt_path: str | None = None
    seed: int | None = None


def train(job: Job) -> None:
    if job.seed:
        seed_everything(job.seed, workers=True)
    model = MNISTLitModule(job.model.net(), job.model.optimizer, job.model.scheduler, job.model.compile)
    loggers = [logger() for logger in vars(job.logger or Loggers()).values() if isinstance(logger, Partial)]
    trainer = job.trainer(callbacks=[callback() for callback in (job.callbacks or {}).values()], logger=loggers)
    trainer.fit(model, datamodule=job.data(), ckpt_path=job.ckpt_path)
    print(f"trained {trainer.global_step} steps to a loss of {trainer.callback_metrics['train/loss']:.6f}")


if __name__ == "__main__":
    train(parse(Job, config_dir="configs", default_config="train"))
