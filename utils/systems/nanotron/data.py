"""nanotron's data stages."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...schema.declare import field
from ..parts import Part


@dataclass
class _HubDatasets(Part):
    moved_keys = {"hf_dataset_mixer": "hf_dataset_or_datasets"}

    hf_dataset_or_datasets: str | list[Any] | dict[str, Any]
    """A dataset's name or folder, a list of them, or a mapping from each to its share."""
    hf_dataset_splits: str | list[Any] | None = None
    """The splits to read. Null: train."""
    hf_dataset_config_name: str | None = None
    """The dataset's subset."""
    dataset_processing_num_proc_per_process: int | None = 1
    """Processes that tokenize, for each rank."""
    dataset_overwrite_cache: bool | None = False
    """Tokenize again instead of using the cache."""


@dataclass
class PretrainDatasetsArgs(_HubDatasets):
    """Raw text from Hugging Face datasets."""

    text_column_name: str | None = None
    """The column with the text. Null: text."""


@dataclass
class SFTDatasetsArgs(_HubDatasets):
    """Prompts and completions from Hugging Face datasets."""

    sft_dataloader: bool | None = True
    """Marks the dataset as one for supervised fine-tuning."""
    debug_max_samples: int | None = None
    """Read no more samples than this."""


@dataclass
class NanosetDatasetsArgs(Part):
    """Text that has been tokenized beforehand."""

    dataset_folder: str | list[str]
    """One folder of tokens, or several."""
    dataset_weights: list[float] | None = None
    """Each folder's share of the samples."""
    dataset_read_path: str | list[str] | None = None
    """A local copy of each folder, read where it exists."""
    tokenizer_name: str | None = None
    """The tokenizer that made the tokens. Null: as the folder's metadata says."""
    vocab_size: int | None = None
    """That tokenizer's vocabulary."""
    token_size_in_bytes: int | None = None
    """Bytes of one token on disk."""
    return_positions: bool | None = True
    """Give each token its position in its document."""
    skip_in_stream: bool | None = False
    """On resuming, skip samples by reading past them."""
    pad_samples_to_global_batch_size: bool | None = False
    """Fill the last batch."""
    dataset_max_tokens: list[int] | None = None
    """The most tokens to take from each folder."""
    shuffle_files: bool | None = False
    """Read each folder's files in random order."""
    use_old_brrr_dataloader: bool | None = False
    """Use the earlier loader."""


@dataclass
class DataArgs(Part):
    """A stage's data."""

    dataset: PretrainDatasetsArgs | NanosetDatasetsArgs | SFTDatasetsArgs | None = None
    """The kind is told by its keys. Null: random tokens."""
    seed: int | None = None
    """Seed for the order of samples. Null: 42."""
    num_loading_workers: int | None = 1
    """Processes that load batches, for each rank."""


@dataclass
class DatasetStageArgs(Part):
    """One stretch of training, with its own data."""

    name: str
    """Unique among the stages."""
    start_training_step: int = field(ge=0)
    """Its first step. One stage starts at 1."""
    data: DataArgs = field()
    sequence_length: int | None = None
    """Null: tokens.sequence_length."""


def nanosets(stages: list[DatasetStageArgs] | None) -> dict[str, NanosetDatasetsArgs]:
    """The tokenized datasets of a run, by their paths."""
    datasets = {f"data_stages.{index}.data.dataset": stage.data.dataset for index, stage in enumerate(stages or ())}
    return {path: dataset for path, dataset in datasets.items() if isinstance(dataset, NanosetDatasetsArgs)}
