"""What a stage is."""

from collections.abc import Callable, Sequence

from threatweave.domain.doc import Doc

Stage = Callable[[Sequence[Doc]], None]
"""Fills its own fields of each `Doc` of a batch, from the fields of earlier stages.

A document's result must not depend on its batch, and several threads may call a stage at once.
After an UnavailableError the batch goes through the stages again, so a stage assigns its fields
and never adds to them.
"""
