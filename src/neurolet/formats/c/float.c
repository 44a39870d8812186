/* `lanes` is up to n reals side by side where the chip has vectors, and otherwise just one. */
#if defined(__GNUC__) && (defined(__SSE2__) || defined(__ARM_NEON))
#if defined(__AVX512F__)
#define WIDEST 64
#elif defined(__AVX__)
#define WIDEST 32
#else
#define WIDEST 16
#endif
#define BYTES(n) (n * sizeof(real) < WIDEST ? n * sizeof(real) : WIDEST)
#define VECTOR(n) __attribute__((vector_size(BYTES(n)), aligned(sizeof(real)), may_alias))
#else
#define VECTOR(n)
#endif

/* Keeps a block's sums in registers, even in a build for size. */
#if (__GNUC__ >= 8 || __clang_major__ >= 14) && !defined(__AVR__)
#define UNROLL _Pragma("GCC unroll 16")
#else
#define UNROLL
#endif

/* The sums of $n units. `w` has their biases, then their weights for each input in turn.
   If they fill few vectors, they are added in parts that do not wait for each other. */
static void sums$n(TABLE real *w, const real *x, int n, real *out) {
    typedef real lanes VECTOR($n);
    enum { WIDTH = $n * sizeof(real) / sizeof(lanes), PARTS = WIDTH < 4 ? 4 / WIDTH : 1 };
    TABLE lanes *v = (TABLE lanes *)w;
    const lanes zero = {0};
    lanes sum[PARTS * WIDTH];
    UNROLL for (int k = 0; k < PARTS * WIDTH; k++)
        sum[k] = k < WIDTH ? v[k] : zero;
    for (v += WIDTH; n >= PARTS; n -= PARTS, x += PARTS, v += PARTS * WIDTH)
        UNROLL for (int k = 0; k < PARTS * WIDTH; k++)
            sum[k] += x[k / WIDTH] * v[k];
    for (; n > 0; n--, x++, v += WIDTH)
        UNROLL for (int k = 0; k < WIDTH; k++)
            sum[k] += *x * v[k];
    UNROLL for (int k = WIDTH; k < PARTS * WIDTH; k++)
        sum[k % WIDTH] += sum[k];
    UNROLL for (int k = 0; k < WIDTH; k++)
        ((lanes *)out)[k] = sum[k];
}

/* One unit's sum, in eight parts. `w` starts with the bias. */
static void sums1(TABLE real *w, const real *x, int n, real *out) {
    typedef real lanes VECTOR(4);
    enum { WIDTH = 4 * sizeof(real) / sizeof(lanes) };
    const lanes zero = {0};
    lanes part[2 * WIDTH];
    real sum = *w++;
    UNROLL for (int k = 0; k < 2 * WIDTH; k++)
        part[k] = zero;
    for (; n >= 8; n -= 8, w += 8, x += 8)
        UNROLL for (int k = 0; k < 2 * WIDTH; k++)
            part[k] += ((const lanes *)x)[k] * ((TABLE lanes *)w)[k];
    for (; n > 0; n--)
        sum += *x++ * *w++;
    union { lanes all[WIDTH]; real one[4]; } four;
    UNROLL for (int k = 0; k < WIDTH; k++)
        four.all[k] = part[k] + part[WIDTH + k];
    *out = sum + ((four.one[0] + four.one[1]) + (four.one[2] + four.one[3]));
}

/* tanh to within 4e-7, as a ratio of polynomials: no branch and no call, so it vectorises. */
static inline float rational_tanh(float z) {
    /* Kept within 9 by its bits: comparing floats, compilers would branch. */
    union { float value; uint32_t bits; } limited = {z};
    const uint32_t nine = 0x41100000, infinity = 0x7f800000;
    const uint32_t excess = (limited.bits & 0x7fffffff) - nine;
    limited.bits -= excess <= infinity - nine ? excess : 0;
    const float x = limited.value, s = x * x;
    const float p = 0.1338398f + s * (0.0034989961f + s * (2.0661262e-5f + s * 1.3419822e-8f));
    const float q = 0.467173f + s * (0.025890207f + s * (3.2910384e-4f + s * 7.8047293e-7f));
    return x * (1 + s * p) / (1 + s * q);
}

static inline real least(real a, real b) { return a < b ? a : b; }

static inline real stepwise(real z) {
    const real size = fabs$f(z), t = $least_line;
    const real beyond = size > $edge ? 1 : 0;
    return copysign$f(size > $edge ? beyond : t, z);
}

static inline real standardised(number x, number centre, number scale) {
    const number z = isnan(x) ? 0 : (x - centre) / scale;
    return (real)(fabs$g(z) > $largest_z ? copysign$g($largest_z, z) : z);
}

static real squashed(real z, real bend) { return z / sqrt$f(1 + (bend * z) * (bend * z)); }

static number cycle(number x, number period) {
    return period > 0 ? x - floor$g(x / period) * period : x;
}

static real wave(number x, number phase, number scale) {
    return isnan(x) ? 0 : cos$f((real)((x - phase) / scale));
}

/* The knot below x, plus how far it is to the next. */
static real place(number x, number centre, TABLE number *knots, int count) {
    int low = 0;
    x = isnan(x) ? centre : x;
    for (int size = count - 1; size > 1; size -= size / 2)
        low += knots[low + size / 2] <= x ? size / 2 : 0;
    const number fraction = (x - knots[low]) / (knots[low + 1] - knots[low]);
    return (real)((number)low + (fraction > 1 ? 1 : fraction > 0 ? fraction : 0));
}

static void interpolate(TABLE real *table, real at, int width, real *out) {
    const int low = (int)at;
    const real fraction = at - (real)low;
    const int next = fraction > 0 ? width : 0; /* nothing follows the last knot */
    table += low * width;
    for (int k = 0; k < width; k++)
        out[k] = table[k] + fraction * (table[next + k] - table[k]);
}

static void embed(TABLE real *table, int32_t level, int width, real *out) {
    for (int k = 0; k < width; k++)
        out[k] = table[level * width + k];
}

/* Adds the rows of a text's tokens, each times its weight over the norm of those weights. */
static void add_tokens(TABLE real *table, const uint8_t *seen, int32_t first, int32_t end,
    int width, real *sums) {
    real squares = 0;
    EACH_TOKEN(k)
        squares += token_weights[k] * token_weights[k];
    const real norm = sqrt$f(squares);
    EACH_TOKEN(k)
        for (int j = 0; j < width; j++)
            sums[j] += token_weights[k] / norm * table[k * width + j];
}

static number probability(real z) { return (number)(1 / (1 + exp$f(z < -87 ? 87 : -z))); }

static void softmax(const real *logits, int n, number *out) {
    const real top = logits[largest(logits, n)];
    number total = 0;
    for (int i = 0; i < n; i++)
        total += out[i] = (number)exp$f(logits[i] - top);
    for (int i = 0; i < n; i++)
        out[i] /= total;
}
