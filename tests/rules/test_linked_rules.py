"""Rules that compare a trainer's model with the parallel sizes of a file that it names."""

import pytest
import rule_examples as examples

SFT = "model_name_or_path: dense\ndataset_name: d\n"


@pytest.mark.parametrize(
    ("deepspeed", "is_refused"),
    [({"tensor_parallel": {"autotp_size": 28}}, True), ({"sequence_parallel_size": 28}, False)],
)
def test_only_sequence_parallelism_may_repeat_a_kv_head(deepspeed, is_refused):
    """The model has 28 heads and 4 KV heads."""
    examples.copy_common_files()
    script = "trl sft --config sft.yaml --nproc_per_node 28 --deepspeed ds.json"
    problems = examples.problems_of(
        {"check": "job.sh", "files": {"job.sh": script, "sft.yaml": SFT, "ds.json": deepspeed}}
    )
    assert ("deepspeed/parallel-size-divides-kv-heads" in map(examples.rule_of, problems)) == is_refused
