"""How a model's layers are dealt to the stages of a pipeline."""

from __future__ import annotations

from typing import NamedTuple


class Stages(NamedTuple):
    """`first` and `last` are the layers of the ends, where those have a size of their own.

    With virtual stages, a micro-batch passes every device `virtual` times, and meets a part of its layers each time.
    """

    number: int = 1
    first: int | None = None
    last: int | None = None
    virtual: int = 1
    listed: tuple[int, ...] = ()  # The layers of every stage, in place of `first` and `last`.

    @property
    def ends(self) -> list[int]:
        """The sizes of the ends that have their own."""
        return [size for size in (self.first, self.last) if size is not None]

    def middle(self, layers: int) -> tuple[int, int]:
        """The layers that the sized ends leave, and the stages that share them."""
        return layers - sum(self.ends), self.number - len(self.ends)

    def sizes(self, layers: int) -> list[int] | None:
        """The sizes that its stages have, or None if the layers do not go into them exactly."""
        left, stages = self.middle(layers)
        if left == stages == 0:
            return self.ends
        if left <= 0 or stages <= 0 or left % stages:
            return None
        return [*self.ends, left // stages]

    def holds(self, layers: int) -> bool:
        sizes = self.sizes(layers)
        return sizes is not None and all(size % self.virtual == 0 for size in sizes)

    def _start(self, layers: int, stage: int) -> int:
        """The layers before a stage. Those of the middle are dealt as evenly as they go, the larger shares first."""
        if stage in (0, self.number):
            return layers if stage else 0
        if self.listed:
            return sum(self.listed[:stage])
        left, stages = self.middle(layers)
        if self.first is not None:
            stage -= 1
        stages = max(stages, 1)
        return (self.first or 0) + (left * stage + stages - 1) // stages

    def spans(self, layers: int, stage: int) -> list[range]:
        """The layers of one stage: a range for each of its virtual stages."""
        if self.listed and any(size % self.virtual for size in self.listed):  # Its parts differ, so it is one range.
            return [range(self._start(layers, stage), self._start(layers, stage + 1))]
        start, stop = (self._start(layers, boundary) // self.virtual for boundary in (stage, stage + 1))
        each_pass = layers // self.virtual
        return [range(start + turn * each_pass, stop + turn * each_pass) for turn in range(self.virtual)]


def balanced(layers: int, number: int, virtual: int = 1) -> Stages | None:
    """Stages that hold these layers, or None if there are none.

    The ends take what is left over. They get less than the others where they can, since they also hold the embedding
    and the logits.
    """
    units = layers // virtual
    if layers % virtual or units < number:
        return None
    if units % number == 0:
        return Stages(number, virtual=virtual)
    middle = units // number + 1
    if units - middle * (number - 2) < 2:
        middle -= 1
    ends = units - middle * (number - 2)
    return Stages(number, (ends - ends // 2) * virtual, ends // 2 * virtual, virtual)
