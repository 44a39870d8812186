"""The routines of the integer C. fixed_point.py does the same sums in NumPy, bit for bit."""

from neurolet.formats.c import fixed_point
from neurolet.formats.c.fixed_point import EDGE, LEAK, LIMIT, LINES, LOG2_E, POWER_SERIES
from neurolet.formats.c.program import LARGEST

_ARITHMETIC = {
    "clamp": """
static int32_t clamp(int32_t value, int32_t limit)
{
    return value > limit ? limit : value < -limit ? -limit : value;
}
""",
    "rescale": f"""
/* value * multiplier / 2^shift, rounded, and kept well inside 32 bits. */
static int32_t rescale(int64_t value, int32_t multiplier, int shift)
{{
    value = (((value * multiplier * 2) >> shift) + 1) >> 1;
    return value > {LIMIT} ? {LIMIT} : value < -{LIMIT} ? -{LIMIT} : (int32_t)value;
}}
""",
    "narrow": """
static int16_t narrow(int32_t value)
{
    return (int16_t)clamp(value, 32767);
}
""",
    "largest": LARGEST.format(total="int32_t"),
}

_ENCODING = {
    "standardised": """
static int32_t standardised(int32_t x, int32_t centre, int32_t multiplier, int shift)
{
    return x == INT32_MIN ? 0 : rescale((int64_t)x - centre, multiplier, shift);
}
""",
    "squashed": """
/* z / sqrt(1 + (bend z)^2), with the root found a bit at a time. */
static int32_t squashed(int32_t z, int32_t bend)
{
    uint32_t size = (uint32_t)clamp(z < 0 ? -z : z, 16777216), one = 32768, root = 0;
    uint32_t bent = (uint32_t)rescale(size, bend, 12);
    for (; bent >> 15; bent >>= 1, one >>= 1)
        size >>= 1;
    for (uint32_t bit = 32768; bit; bit >>= 1)
        root += (root + bit) * (root + bit) <= one * one + bent * bent ? bit : 0;
    size = ((size > 65535 ? 65535 : size) << 15) / root;
    return z < 0 ? -(int32_t)size : (int32_t)size;
}
""",
    "cycle": """
static int32_t cycle(int32_t x, int32_t period, int32_t phase)
{
    return x == INT32_MIN ? x : (x % period + period + phase) % period;
}
""",
    "wave": """
/* 4096 cos, of an angle in which 65536 is a turn. */
static int16_t wave(int32_t x, int32_t centre, int32_t multiplier, int shift)
{
    const int32_t angle = (standardised(x, centre, multiplier, shift) & 65535) - 32768;
    const int32_t half = angle < 0 ? -angle : angle, quarter = half > 16384 ? 32768 - half : half;
    const int32_t s = quarter * quarter >> 14;
    const int32_t c = 4096 - ((5053 - ((1035 - (79 * s >> 14)) * s >> 14)) * s >> 14);
    return (int16_t)(x == INT32_MIN ? 0 : half > 16384 ? c : -c);
}
""",
    "place": """
/* The knot below x, times 4096, plus how far it is to the next.
   Each piece's width is packed as 11 bits and a shift of 5. */
static int32_t place(int32_t x, int32_t centre, int32_t first, TABLE uint16_t *widths, int count)
{
    x = x == INT32_MIN ? centre : x;
    uint32_t past = x < first ? 0 : (uint32_t)x - (uint32_t)first;
    for (int low = 0; low < count - 1; low++) {
        uint32_t width = (uint32_t)(widths[low] >> 5) << (widths[low] & 31);
        if (past < width) {
            for (; width >> 19; width >>= 1)
                past >>= 1;
            return (int32_t)low * 4096 + (int32_t)((past << 12) / (width + 1));
        }
        past -= width;
    }
    return (int32_t)(count - 1) * 4096 - 1;
}
""",
    "interpolate": """
static void interpolate(TABLE weight *table, int32_t at, int width, int16_t *out)
{
    const int32_t above = at & 4095, below = 4096 - above;
    table += (at >> 12) * width;
    for (int k = 0; k < width; k++)
        out[k] = (int16_t)((table[k] * below + table[width + k] * above) >> (12 - UP));
}
""",
    "embed": """
static void embed(TABLE weight *table, int32_t level, int width, int16_t *out)
{
    for (int k = 0; k < width; k++)
        out[k] = (int16_t)(table[level * width + k] * (1 << UP));
}
""",
    "dot": """
static accumulator dot(TABLE weight *w, const int16_t *x, int n)
{
    accumulator sum = 0;
    for (int i = 0; i < n; i++)
        sum += (int32_t)w[i] * x[i];
    return sum;
}
""",
}

_SERIES = "".join(f"    power = {c} + (power * fraction >> 16);\n" for c in POWER_SERIES[1:])
_LEAST_LINE = "".join(
    f"    t = clamp(t, rescale(size, {slope}, 16) + {height});\n" for slope, height in LINES
)

# Where an activation's shape depends on the scale, 65536 stands for 1.
_UNITS = {
    "linear": "    return z;",
    "relu": "    return z < 0 ? 0 : z;",
    "leaky_relu": f"    return z < 0 ? rescale(z, {LEAK}, 22) : z;",
    "step": "    return z < 0 ? 0 : 65536;",
    "sign": "    return z < 0 ? -65536 : 65536;",
    "exp": f"""\
    const int32_t top = {fixed_point.EXP_RANGE[1]}, bottom = {fixed_point.EXP_RANGE[0]};
    const int32_t log2 = rescale(z > top ? top : z < bottom ? bottom : z, {LOG2_E}, 15);
    const uint32_t fraction = (uint32_t)log2 & 65535;
    uint32_t power = {POWER_SERIES[0]};
{_SERIES}\
    return (int32_t)((power << 12) >> (12 - (log2 >> 16)));""",
    "sigmoid": """\
    const int32_t s = (int32_t)(UINT32_MAX / (uint32_t)(65536 + unit_exp(z < 0 ? z : -z)));
    return z < 0 ? 65536 - s : s;""",
    "tanh": "    return 2 * unit_sigmoid(2 * z) - 65536;",
    "silu": "    return rescale(z, unit_sigmoid(z), 16);",
    "stepwise_tanh": f"""\
    const int32_t size = z < 0 ? -z : z;
    int32_t t = 65536;
{_LEAST_LINE}\
    t = size > {EDGE} ? 65536 : t;
    return z < 0 ? -t : t;""",
    "stepwise_sigmoid": "    return (65536 + unit_stepwise_tanh(z >> 1)) >> 1;",
}

ROUTINES = {
    **_ARITHMETIC,
    **_ENCODING,
    **{
        f"unit_{name}": f"static int32_t unit_{name}(int32_t z)\n{{\n{body}\n}}"
        for name, body in _UNITS.items()
    },
    "unit_gained_silu": """
static int32_t unit_gained_silu(int32_t z, int32_t gain)
{
    return z + rescale(unit_silu(z) - z, gain, 12);
}
""",
    "softmax": """
/* No probability is rounded to zero. */
static void softmax(const int32_t *raw, int n, int32_t *out)
{
    const int32_t top = raw[largest(raw, n)];
    uint32_t total = 0;
    for (int i = 0; i < n; i++)
        total += (uint32_t)(out[i] = unit_exp(raw[i] - top));
    for (int i = 0; i < n; i++)
        out[i] = (int32_t)((uint32_t)out[i] * 65535 / total) + 1;
}
""",
}
