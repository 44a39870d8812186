"""Every exporter has an emitter for every part that a model can have."""

import inspect

import numpy as np
import pytest
from exported import fitted, needs, unlike_members

import neurolet as nl
from neurolet.encoding.encoder import BLOCKS
from neurolet.encoding.lagged import Lagged
from neurolet.encoding.sparse import SparseBag
from neurolet.formats import onnx_blocks, onnx_model
from neurolet.formats.c import fixed_point, float_program
from neurolet.formats.c.integer_program import IntegerProgram
from neurolet.formats.outputs import OUTPUTS
from neurolet.heads.head import HEADS
from neurolet.heads.losses import INVERSE_LINKS
from neurolet.network.structure import HIDDEN, OUTPUT

FORMS = [("m.onnx", {}), ("m.c", {}), ("m.c", {"bits": 16})]


def test_every_block():
    own = {block for block in BLOCKS if block.__module__.startswith("neurolet.")}
    own.remove(SparseBag)  # whose outputs are described as Scaled's
    assert set(onnx_blocks.BLOCKS) == set(float_program.FloatProgram.blocks) == own
    assert set(IntegerProgram.blocks) == own - {Lagged}  # which only detectors have


def test_every_head():
    own = [head for head in HEADS.values() if head.__module__.startswith("neurolet.")]
    assert set(OUTPUTS) == {head for head in own if not inspect.isabstract(head)}


def test_every_activation_and_link():
    names = {*HIDDEN, *OUTPUT, *INVERSE_LINKS}
    assert set(onnx_model.ACTIVATIONS) >= names
    for table in (fixed_point.ACTIVATIONS, float_program.activations(np.dtype(float))):
        assert {*table, "softmax"} >= names


@needs("gcc")
@pytest.mark.parametrize(("name", "options"), FORMS)
def test_members_may_differ_in_every_way(name, options, tmp_path):
    pytest.importorskip("onnxruntime")
    model, X, _ = unlike_members()
    report = nl.export(model, tmp_path / name, X, **options)
    assert report.n_rows_checked == 256 + len(X) and report.difference < 1e-5
    assert not options or report.loss.rms_difference < 0.002


def test_a_part_with_no_emitter_is_refused(tmp_path, monkeypatch):
    monkeypatch.delitem(float_program.FloatProgram.blocks, BLOCKS[0])
    with pytest.raises(nl.ExportError, match="cannot hold this model's Scaled"):
        nl.export(fitted("binary")[0], tmp_path / "m.c")
