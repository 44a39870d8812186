"""The command line, from start to exit, beside a Python process that does the same."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import neurolet as nl
from sweep_cases.data import calendar, csv_file, fitted, fitted_peer, series
from sweep_cases.registry import Finished, case

ARGUMENTS = {
    "fit": "{data} --target y -o out.nlet --networks 2 --epochs 4",
    "fit --cv": "3 {data} --target y -o out.nlet --networks 2 --epochs 4",
    "detect": "{data} --drop y -o out.nlet",
    "drift": "{model} {data}",
    "predict": "{model} {data} -o out.csv",
    "evaluate": "{model} {data} --target y",
    "importance": "{model}",
    "threshold": "{model} -o out.nlet --recall 0.9",
    "report": "{model} {data} --target y -o out.html",
    "shrink": "{model} {data} --target y -o out.nlet",
    "export": "{model} out.onnx",
}
# The kernel's own count of a child's peak would start from this process's size.
PEAK = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))\n"


def python(code, *arguments):
    folders = [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
    printed = subprocess.check_output(
        [sys.executable, "-c", PEAK + code, *arguments],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(folders)},
        text=True,
    )
    return Finished(int(printed.rpartition("VmHWM:")[2].split()[0]) / 1e3)


def neurolet(line):
    return partial(python, "from neurolet.cli.main import main; main()", *line.split())


def command(job, kind, scale):
    nl.save(fitted(kind, scale)[0], "model.nlet")
    fitted_peer(kind, scale)
    data, peer = str(csv_file(kind, scale)), f"{kind}{scale}.peer"
    return (
        neurolet(f"{job} {ARGUMENTS[job]}".format(model="model.nlet", data=data)),
        partial(python, f"from sweep_cases.peers import command; command{job, peer, data}"),
    )


@case("neurolet forecast", "a scikit-learn script")
def forecast(scale):
    past = series("many", scale)
    calendar(*past.shape).with_columns(y=past.ravel()).write_csv("sales.csv")
    return (
        neurolet("forecast sales.csv --target y --time day --series shop --horizon 14 -o out.csv"),
        partial(
            python, "from sweep_cases.peers import command; command('forecast', '', 'sales.csv')"
        ),
    )


for job in ARGUMENTS:
    kinds = {
        "fit": ["plain", "wide", "prose"],
        "predict": ["plain", "prose"],
        "threshold": ["text"],
    }
    register = case(f"neurolet {job}", "a scikit-learn script", kinds.get(job, ["plain"]))
    register(partial(command, job))
