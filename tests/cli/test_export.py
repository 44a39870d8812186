from pathlib import Path

import pytest
from exported import needs

import neurolet as nl


@needs("gcc")
def test_a_fitted_file_to_onnx_and_integer_c(neurolet, shop):
    pytest.importorskip("onnxruntime")
    shop.drop("tier").write_csv("shop.csv")
    neurolet("fit shop.csv --target spend -o m.nlet --effort fast")
    done = neurolet("export m.nlet m.onnx shop.csv")
    assert "checked with ONNX Runtime on 556 rows" in done.out + done.err
    assert "give DATA" in neurolet("export m.nlet m.c --integer", status=1).err
    done = neurolet("export m.nlet m.c shop.csv --integer --prefix shop")
    assert "the error goes from" in done.out + done.err
    assert "SHOP_ZONE_007" in Path("m.h").read_text()


@pytest.mark.parametrize(
    ("name", "text"), [("d.csv", "a,b\n0,1\n1,0\n1,1\n"), ("d.train", "3 2 1\n0 1 1 1 0 1 1 1 0")]
)
def test_a_bare_network_is_calibrated_on_a_table_or_fann_data(neurolet, name, text):
    nl.save(nl.Network([2, 3, 1], random_state=0), "m.nlet")
    Path(name).write_text(text)
    done = neurolet(f"export m.nlet m.c {name} --bits 16 --no-check")
    assert "16-bit weights: on 3 rows" in done.out + done.err


def test_integers_that_lose_too_much_must_be_allowed(neurolet):
    nl.save(nl.Network([1, 3, 1], "tanh", random_state=0), "m.nlet")
    Path("d.csv").write_text("a\n" + "".join(f"{i / 7}\n" for i in range(30)))
    command = "export m.nlet m.c d.csv --no-check --tolerance"
    assert "does not survive" in neurolet(f"{command} 1e-9", status=1).err
    assert not Path("m.c").exists()
    neurolet(f"{command} 0.1")
