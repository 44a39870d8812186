"""Nanoseconds a row of exported C, beside emlearn's and FANN's for the same network and flags.

    python benchmarks/c_speed.py [--fann-source FANN/src] [--flags="-O3 -march=native" ...]

Each model is compiled on its own and called one row at a time, and all must give the same answers.
FANN has no ReLU. Without its source (`apt-get source libfann`), the installed library is used,
whatever flags that was built with.
"""

import argparse
import shlex
import subprocess
import tempfile
from pathlib import Path

import cortex_m
import emlearn
import numpy as np
from common import print_table
from emlearn.net import c_generate_net_loadable

import neurolet as nl

NETWORKS = [
    ([4, 8, 3], "tanh"),
    ([8, 16, 1], "relu"),
    ([10, 30, 1], "tanh"),
    ([21, 13, 7, 2], "sigmoid"),
    ([14, 20, 2], "stepwise_sigmoid"),
    ([16, 32, 32, 1], "relu"),
    ([32, 100, 1], "relu"),
    ([32, 64, 64, 10], "tanh"),
    ([64, 128, 128, 128, 1], "relu"),
    ([784, 100, 10], "sigmoid"),
]
FLAGS = ["-O2", "-O3 -march=native", "-Os"]
FANN_CODES = {"linear": (0, 1), "sigmoid": (3, 0.5), "stepwise_sigmoid": (4, 0.5), "tanh": (5, 1)}
EMLEARN_NAMES = {"linear": "identity", "sigmoid": "logistic", "relu": "relu", "tanh": "tanh"}

# Each contender defines `start()` and `predict(x, out)`. The driver keeps its best pass.
DRIVER = r"""
#include <stdio.h>
#include <time.h>
void start(void), predict(float *x, float *out);
static float x[N_ROWS][N_IN], out[N_ROWS][N_OUT];
#ifdef EMULATED
#define PATIENCE 0
static double now(void) { /* the board's first timer falls by one every 40 ns */
    volatile unsigned *timer = (unsigned *)0x40000000;
    if (!timer[0]) timer[2] = timer[1] = ~0u, timer[0] = 1;
    return 40.0 * ~timer[1];
}
#else
#define PATIENCE 1e8
static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
    return t.tv_sec * 1e9 + t.tv_nsec;
}
#endif
static double timed(int passes) {
    double before = now();
    for (int pass = 0; pass < passes; pass++)
        for (int row = 0; row < N_ROWS; row++)
            predict(x[row], out[row]);
    return (now() - before) / passes;
}
int main(void) {
    if (!fread(x, sizeof x, 1, fopen("x", "rb"))) return 1;
    start();
    double began = now(), best = timed(1);
    while (now() - began < PATIENCE) {
        double time = timed(1 + 1e6 / best);
        best = time < best ? time : best;
    }
    printf("%f", best / N_ROWS);
    FILE *answers = fopen("out", "wb");
    return !fwrite(out, sizeof out, 1, answers) || fclose(answers);
}
"""
NO_START = "\nvoid start(void) {}\nvoid predict(float *x, float *out) "


def ours(net, folder):
    nl.export(net, folder / "m.c", check=False)
    return (folder / "m.c").read_text() + NO_START + "{ m_predict(x, out); }"


def emlearns(net):
    names = [EMLEARN_NAMES[name] for name in net.activations]
    source = c_generate_net_loadable(names, net.weights, net.biases, "m")
    return source + NO_START + "{ m_regress(x, N_IN, out, N_OUT); }"


def fann(net):
    layers = zip(net.weights, net.biases, strict=True)
    weights = np.concatenate([np.vstack(layer).T.ravel() for layer in layers])
    activations = "".join(
        f"fann_set_activation_function_layer(net, {code}, {layer});"
        f"fann_set_activation_steepness_layer(net, {steepness}, {layer});"
        for layer, (code, steepness) in enumerate(map(FANN_CODES.get, net.activations), 1)
    )
    return f"""#include <floatfann.h>
    static struct fann *net;
    static const float weights[] = {{{", ".join(map(str, weights))}}};
    void start(void) {{
        net = fann_create_standard({len(net.sizes)}, {", ".join(map(str, net.sizes))});
        {activations}
        for (int i = 0; i < {len(weights)}; i++) net->weights[i] = weights[i];
    }}
    void predict(float *x, float *out) {{
        const float *y = fann_run(net, x);
        for (int i = 0; i < N_OUT; i++) out[i] = y[i];
    }}"""


def nanoseconds(source, net, compiler, libraries, folder):
    emulated = compiler[0] == cortex_m.GCC
    X = np.random.default_rng(0).normal(size=(8 if emulated else 256, net.sizes[0]))
    sizes = [f"-DN_ROWS={len(X)}", f"-DN_IN={net.sizes[0]}", f"-DN_OUT={net.sizes[-1]}"]
    X.astype(np.float32).tofile(folder / "x")
    (folder / "model.c").write_text(source)
    (folder / "driver.c").write_text(DRIVER)
    build = [*compiler[1:], *sizes, "model.c", "driver.c", *libraries, "-lm"]
    if emulated:
        printed = cortex_m.run(folder, cortex_m.M4, "-DEMULATED", *build)
    else:
        subprocess.run([compiler[0], *build], cwd=folder, check=True)
        printed = subprocess.check_output(folder / "a.out", cwd=folder)
    found = np.fromfile(folder / "out", np.float32).reshape(len(X), -1)
    np.testing.assert_allclose(found, net.predict(X), atol=1e-3)  # emlearn rounds its weights
    return float(printed)


def compare(compiler, fann_source, folder):
    libfann = ["-lfloatfann"]
    if fann_source:
        libfann = [f"-I{fann_source}/include", "floatfann.o"]
        build = [*compiler, libfann[0], "-c", fann_source / "floatfann.c"]
        subprocess.run(build, cwd=folder, check=True)
    for sizes, activation in NETWORKS:
        net = nl.Network(sizes, activation, random_state=0)
        for biases in net.biases:
            biases[...] = np.random.default_rng(0).normal(0, 0.3, len(biases))

        def timed(source, *libraries, net=net):
            return nanoseconds(source, net, compiler, libraries, folder)

        own = timed(ours(net, folder))
        peers = [
            timed(emlearns(net), f"-I{emlearn.includedir}")
            if activation in EMLEARN_NAMES
            else np.nan,
            timed(fann(net), *libfann) if activation in FANN_CODES else np.nan,
        ]
        yield f"{'-'.join(map(str, sizes))} {activation}", own, *(time / own for time in peers)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fann-source", type=lambda name: Path(name).resolve())
    parser.add_argument("--flags", action="append", help=f"default: each of {FLAGS}")
    parser.add_argument("--compiler", default="gcc")
    parser.add_argument("--cortex-m4", action="store_true", help="count instructions, in qemu")
    options = parser.parse_args()
    if options.cortex_m4 and not options.fann_source:
        parser.error("--cortex-m4 needs --fann-source")
    command = [cortex_m.GCC, *cortex_m.M4] if options.cortex_m4 else [options.compiler]
    unit = "instructions a row" if options.cortex_m4 else "ns a row"
    for flags in options.flags or FLAGS:
        with tempfile.TemporaryDirectory() as folder:
            compiler = [*command, "-w", *shlex.split(flags)]
            rows = compare(compiler, options.fann_source, Path(folder))
            print_table([flags, unit, "emlearn's / ours", "FANN's / ours"], rows)


if __name__ == "__main__":
    main()
