"""A forecaster as C."""

import numpy as np
import pytest
from exported import needs, run_c
from numpy.testing import assert_allclose

import neurolet as nl

pytestmark = needs("gcc")


def array(name, values):
    return f"static const double {name}[] = {{{', '.join(map(repr, np.ravel(values).tolist()))}}};"


def test_a_plant_follows_python_after_a_short_history(plant, tmp_path):
    X, y = plant.X[700:], plant.y[700:]
    assert nl.export(plant.model, tmp_path / "tanks.c").difference < 1e-3
    body = f"""
        {array("pump", X["pump"])} {array("open", (X["valve"] == "open") * 1)} {array("y", y)}
        tanks_state state;
        tanks_start(&state, 0);
        tanks_forget(&state);
        for (int t = 0; t < 200; t++) {{
            tanks_input in = {{(float)pump[t], open[t] ? TANKS_VALVE_OPEN : TANKS_VALVE_HALF}};
            float measured[2] = {{(float)y[2 * t], (float)y[2 * t + 1]}}, out[2];
            tanks_step(&state, &in, t < 20 ? measured : 0, out);
            printf("%.9g %.9g ", out[0], out[1]);
        }}"""
    found = np.array(run_c(tmp_path, body, "tanks").split(), float).reshape(200, 2)
    assert_allclose(found[20:], plant.model.predict(X[20:], start=(X[:20], y[:20])), atol=1e-4)


def test_one_of_many_series_goes_on_from_training(shops, tmp_path):
    future = shops.X[~shops.past & (shops.X["shop"] == 7)]
    nl.export(shops.model, tmp_path / "sales.c", future)
    body = f"""
        {array("month", future["month"].to_numpy("datetime64[s]").astype(float))}
        {array("offer", future["offer"] * 1)}
        sales_state state;
        sales_start(&state, SALES_START_7);
        for (int t = 0; t < 12; t++) {{
            sales_input in = {{SALES_SHOP_7, month[t], offer[t]}};
            double out[1];
            sales_step(&state, &in, 0, out);
            printf("%.9g ", out[0]);
        }}"""
    found = np.array(run_c(tmp_path, body, "sales").split(), float)
    assert_allclose(found, shops.model.predict(future), rtol=1e-5)


def test_a_bare_series_is_checked_and_other_forms_are_refused(tmp_path):
    model = nl.NetForecaster(random_state=0).fit(None, np.tile([1.0, 5, 2, 8, 3], 10))
    assert nl.export(model, tmp_path / "m.c").n_rows_checked > 100
    with pytest.raises(ValueError, match="only as floating-point C"):
        nl.export(model, tmp_path / "m.onnx")
