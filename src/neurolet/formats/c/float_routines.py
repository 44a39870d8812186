"""The routines of the floating-point C. `real` is the network's type and `number` the caller's."""

import numpy as np

from neurolet.formats.c.program import LARGEST
from neurolet.formats.c.text import literal
from neurolet.formats.description import STEPWISE_EDGE, STEPWISE_LINES
from neurolet.kernels.layout import LEAK
from neurolet.tables.features import LARGEST_Z

BLOCKS = (16, 8, 4)

_UNROLL = """
/* Keeps a block's sums in registers. Unrolled further, GCC would not use vectors for them. */
#define PRAGMA(text) _Pragma(#text)
#if !defined(__GNUC__) || __GNUC__ < 8 || defined(__AVR__)
#define UNROLL(vectors, sums)
#elif defined(__SSE2__) || defined(__ARM_NEON)
#define UNROLL(vectors, sums) PRAGMA(GCC unroll vectors)
#else
#define UNROLL(vectors, sums) PRAGMA(GCC unroll sums)
#endif
"""

_BLOCK = """
/* The sums of {n} units. `w` has their biases, then their weights for each input in turn. */
static void sums{n}(TABLE real *w, const real *x, int n, real *out)
{{
    real sum[{n}];
    for (int k = 0; k < {n}; k++)
        sum[k] = w[k];
    for (int i = 0; i < n; i++) {{
        const real input = x[i];
        w += {n};
        UNROLL({vectors}, {n})
        for (int k = 0; k < {n}; k++)
            sum[k] += input * w[k];
    }}
    for (int k = 0; k < {n}; k++)
        out[k] = sum[k];
}}
"""

_SINGLE = """
/* One unit's sum, in eight parts that do not wait for each other. `w` starts with the bias. */
static void sums1(TABLE real *w, const real *x, int n, real *out)
{{
    real part[8] = {{0}}, sum = *w++;
    const int whole = n - n % 8;
    for (int i = 0; i < whole; i += 8) {{
        UNROLL({vectors}, 8)
        for (int k = 0; k < 8; k++)
            part[k] += x[i + k] * w[i + k];
    }}
    for (int i = whole; i < n; i++)
        sum += x[i] * w[i];
    *out = sum + ((part[0] + part[1]) + (part[2] + part[3]))
               + ((part[4] + part[5]) + (part[6] + part[7]));
}}
"""

_RATIONAL_TANH = """
/* tanh to within 4e-7, as a ratio of polynomials: no branch and no call, so it vectorises. */
static inline real unit_tanh(real z)
{
    const real x = fabsf(z) > 9 ? copysignf(9, z) : z, s = x * x;
    const real p = 0.1338398f + s * (0.0034989961f + s * (2.0661262e-5f + s * 1.3419822e-8f));
    const real q = 0.467173f + s * (0.025890207f + s * (3.2910384e-4f + s * 7.8047293e-7f));
    return x * (1 + s * p) / (1 + s * q);
}
"""


def routines(real: np.dtype, number: np.dtype) -> dict[str, str]:
    f, g = "f" * (real == np.float32), "f" * (number == np.float32)
    lanes = 16 // real.itemsize
    return {
        "UNROLL": _UNROLL,
        **{f"sums{n}": _BLOCK.format(n=n, vectors=n // lanes) for n in BLOCKS},
        "sums1": _SINGLE.format(vectors=8 // lanes),
        **_activations(real, f),
        **_encoding(number, f, g),
        "largest": LARGEST.format(total="real"),
        "probability": f"""
static number probability(real z)
{{
    return (number)(1 / (1 + exp{f}(z < -87 ? 87 : -z)));
}}
""",
        "softmax": f"""
static void softmax(const real *raw, int n, number *out)
{{
    const real top = raw[largest(raw, n)];
    number total = 0;
    for (int i = 0; i < n; i++)
        total += out[i] = (number)exp{f}(raw[i] - top);
    for (int i = 0; i < n; i++)
        out[i] /= total;
}}
""",
    }


def _activations(real: np.dtype, f: str) -> dict[str, str]:
    def c(value: float) -> str:
        return literal(real.type(value))

    limit = 87 if real == np.float32 else 708
    first, *others = (f"{c(slope)} * size + {c(height)}" for slope, height in STEPWISE_LINES)
    bodies = {
        "linear": "return z;",
        "relu": "return z < 0 ? 0 : z;",
        "leaky_relu": f"const real leak = {c(LEAK)} * z;\n    return z > leak ? z : leak;",
        "tanh": "return tanh(z);",
        "sigmoid": "return 0.5f + 0.5f * unit_tanh(0.5f * z);"
        if f
        else "return 1 / (1 + exp(-z));",
        "silu": "return z * unit_sigmoid(z);",
        "exp": f"return exp{f}(z > {limit} ? {limit} : z);",
        "step": "return z < 0 ? 0 : 1;",
        "sign": "return z < 0 ? -1 : 1;",
        "stepwise_tanh": "\n    ".join(
            [
                f"const real size = fabs{f}(z);",
                f"real t = {first}, line;",
                *(f"line = {line};\n    t = line < t ? line : t;" for line in others),
                f"line = size > {c(STEPWISE_EDGE)} ? 1 : 0;",
                f"return copysign{f}(size > {c(STEPWISE_EDGE)} ? line : t, z);",
            ]
        ),
        "stepwise_sigmoid": f"return {c(0.5)} + {c(0.5)} * unit_stepwise_tanh({c(0.5)} * z);",
    }
    units = {
        f"unit_{name}": f"static inline real unit_{name}(real z)\n{{\n    {body}\n}}"
        for name, body in bodies.items()
    }
    units["unit_gained_silu"] = """
static inline real unit_gained_silu(real z, real gain)
{
    return z + gain * (unit_silu(z) - z);
}
"""
    return units | ({"unit_tanh": _RATIONAL_TANH} if f else {})


def _encoding(number: np.dtype, f: str, g: str) -> dict[str, str]:
    largest = literal(number.type(LARGEST_Z))
    return {
        "standardised": f"""
static inline real standardised(number x, number centre, number scale)
{{
    const number z = isnan(x) ? 0 : (x - centre) / scale;
    return (real)(fabs{g}(z) > {largest} ? copysign{g}({largest}, z) : z);
}}
""",
        "squashed": f"""
static real squashed(real z, real bend)
{{
    return z / sqrt{f}(1 + (bend * z) * (bend * z));
}}
""",
        "cycle": f"""
static number cycle(number x, number period)
{{
    return x - floor{g}(x / period) * period;
}}
""",
        "wave": f"""
static real wave(number x, number centre, number scale)
{{
    return isnan(x) ? 0 : cos{f}((real)((x - centre) / scale));
}}
""",
        "place": """
/* The knot below x, plus how far it is to the next. */
static real place(number x, number centre, TABLE number *knots, int count)
{
    int low = 0;
    x = isnan(x) ? centre : x;
    for (int size = count - 1; size > 1; size -= size / 2)
        low += knots[low + size / 2] <= x ? size / 2 : 0;
    const number fraction = (x - knots[low]) / (knots[low + 1] - knots[low]);
    return (real)((number)low + (fraction > 1 ? 1 : fraction > 0 ? fraction : 0));
}
""",
        "interpolate": """
static void interpolate(TABLE real *table, real at, int width, real *out)
{
    const int low = (int)at;
    const real fraction = at - (real)low;
    const int next = fraction > 0 ? width : 0; /* nothing follows the last knot */
    table += low * width;
    for (int k = 0; k < width; k++)
        out[k] = table[k] + fraction * (table[next + k] - table[k]);
}
""",
        "embed": """
static void embed(TABLE real *table, int32_t level, int width, real *out)
{
    for (int k = 0; k < width; k++)
        out[k] = table[level * width + k];
}
""",
    }
