"""What `architectures` says that a model is for."""

from __future__ import annotations

from ...resolve.objects import node_of
from ...sources.nodes import Node, Table
from ..sizes import Family, Task
from .view import View

_CLASSIFIERS: dict[str, Task] = {
    "ForSequenceClassification": "sequence_classification",
    "ForTokenClassification": "token_classification",
    "ForQuestionAnswering": "question_answering",
}
LANGUAGE_ENDINGS = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration", "ForMaskedLM")
# The files of published BERTs name these, and the figure that is known for each is that of the bare encoder.
_AS_BARE_BERT = ("BertForMaskedLM", "BertForPreTraining")


def architecture(view: View) -> str:
    """Empty if the file names none."""
    names = view.get("architectures")
    if isinstance(names, list):
        names = next(iter(names), None)
    return str(names or "")


def task_of(view: View, family: Family) -> Task | None:
    """None for a head that runcard does not know."""
    name = architecture(view)
    if not name or name in _AS_BARE_BERT:
        return family.task
    if name.endswith(LANGUAGE_ENDINGS):
        return "language"
    if name == view.facts.classes.get("bare"):
        return "embedding"
    task = next((task for ending, task in _CLASSIFIERS.items() if name.endswith(ending)), None)
    if task == "token_classification" and (
        "encoder" in family.sections or view.get("token_classification_bias") is False
    ):
        return None
    return task


def task_entries(view: View, family: Family, task: Task) -> dict[str, Node]:
    origin = view.origin("architectures")
    entries = {"task": node_of(None if task == family.task else task, origin), "labels": node_of(None, origin)}
    if task not in _CLASSIFIERS.values():
        return entries
    # transformers' own files name the labels. Where both are given, the number wins.
    if view.get("num_labels") is not None:
        entries["labels"] = view.copy("num_labels")
    elif isinstance(labels := view.node("id2label"), Table):
        entries["labels"] = node_of(len(labels.entries), labels.origin)
    return entries
