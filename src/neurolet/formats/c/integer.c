static int32_t clamp(int32_t value, int32_t limit) {
    return value > limit ? limit : value < -limit ? -limit : value;
}

/* value * multiplier / 2^shift, rounded, and kept well inside 32 bits. */
static int32_t rescale(int64_t value, int32_t multiplier, int shift) {
    value = (((value * multiplier * 2) >> shift) + 1) >> 1;
    return value > $limit ? $limit : value < -$limit ? -$limit : (int32_t)value;
}

static int16_t narrow(int32_t value) { return (int16_t)clamp(value, 32767); }

/* A whole number, with bits for a fraction. */
static int32_t finer(int32_t x, int bits) {
    return x == INT32_MIN ? x : clamp(x, INT32_MAX >> bits) * ((int32_t)1 << bits);
}

static int32_t standardised(int32_t x, int32_t centre, int32_t multiplier, int shift) {
    return x == INT32_MIN ? 0 : rescale((int64_t)x - centre, multiplier, shift);
}

/* z / sqrt(1 + (z / limit)^2), found a bit at a time. A limit of 0 stands for none. */
static int32_t squashed(int32_t z, uint32_t limit) {
    if (!limit)
        return z;
    const uint64_t size = (uint64_t)clamp(z < 0 ? -z : z, (int32_t)(UINT32_MAX / limit));
    uint32_t root = 0;
    for (uint32_t bit = 16384; bit; bit >>= 1) {
        const uint32_t r = root + bit, product = r * limit;
        if (r < limit && (uint64_t)product * product <= size * size * (limit * limit - r * r))
            root = r;
    }
    return z < 0 ? -(int32_t)root : (int32_t)root;
}

static int32_t cycle(int32_t x, int32_t period, int32_t phase) {
    return x == INT32_MIN || !period ? x : (x % period + period + phase) % period;
}

/* 4096 cos, of an angle in which 65536 is a turn. */
static int32_t cosine(int32_t turns) {
    const int32_t angle = (turns & 65535) - 32768;
    const int32_t half = angle < 0 ? -angle : angle, quarter = half > 16384 ? 32768 - half : half;
    const int32_t s = quarter * quarter >> 14;
    const int32_t c = 4096 - ((5053 - ((1035 - (79 * s >> 14)) * s >> 14)) * s >> 14);
    return half > 16384 ? c : -c;
}

static int16_t wave(int32_t x, int32_t phase, int32_t multiplier, int shift) {
    return (int16_t)(x == INT32_MIN ? 0 : cosine(standardised(x, phase, multiplier, shift)));
}

/* The knot below x, times 4096, plus how far it is to the next.
   Each piece's width is packed as 11 bits and a shift of 5. */
static int32_t place(int32_t x, int32_t centre, int32_t first, TABLE uint16_t *widths, int count) {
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

static void interpolate(TABLE weight *table, int32_t at, int width, int16_t *out) {
    const int32_t above = at & 4095, below = 4096 - above;
    table += (at >> 12) * width;
    for (int k = 0; k < width; k++)
        out[k] = (int16_t)((table[k] * below + table[width + k] * above) >> (12 - $up));
}

static void embed(TABLE weight *table, int32_t level, int width, int16_t *out) {
    for (int k = 0; k < width; k++)
        out[k] = (int16_t)(table[level * width + k] * (1 << $up));
}

/* Adds the rows of a text's tokens, each times 32768 times its weight over those weights' norm. */
static void add_tokens(TABLE weight *table, const uint8_t *seen, int32_t first, int32_t end,
    int width, int64_t *sums) {
    uint64_t squares = 0;
    uint32_t norm = 0;
    EACH_TOKEN(k)
        squares += (uint32_t)token_weights[k] * token_weights[k];
    for (uint32_t bit = 1ul << 25; bit; bit >>= 1)
        norm += (uint64_t)(norm + bit) * (norm + bit) <= squares ? bit : 0;
    EACH_TOKEN(k) {
        const int32_t value = (int32_t)((((uint32_t)token_weights[k] << 15) + norm / 2) / norm);
        for (int j = 0; j < width; j++)
            sums[j] += value * table[k * width + j];
    }
}

static accumulator dot(TABLE weight *w, const int16_t *x, int n) {
    accumulator sum = 0;
    for (int i = 0; i < n; i++)
        sum += (int32_t)w[i] * x[i];
    return sum;
}

/* From here on, 65536 stands for 1. */
static int32_t exponential(int32_t z) {
    const int32_t log2 = rescale(z > $top ? $top : z < $bottom ? $bottom : z, $log2_e, 15);
    const uint32_t f = (uint32_t)log2 & 65535, power = $power_series;
    return (int32_t)((power << 12) >> (12 - (log2 >> 16)));
}

static int32_t sigmoid(int32_t z) {
    const int32_t s = (int32_t)(4294934528u / (uint32_t)(65535 + exponential(z < 0 ? z : -z)));
    return z < 0 ? 65536 - s : s;
}

/* z - gain (z - silu(z)), where 4096 is a gain of 1. It is interpolated and rounded once, so
   that it never falls if the gain is 0.9 or less. */
static int32_t gained(int32_t z, int32_t gain) {
    const int32_t above = z & 2047, low = z - above, high = low + 2048;
    const int64_t left = low - rescale(low, sigmoid(low), 16);
    const int64_t right = high - rescale(high, sigmoid(high), 16);
    return rescale((int64_t)z * 8388608 - (left * (2048 - above) + right * above) * gain, 1, 23);
}

static int32_t softsign(int32_t z) {
    const int32_t s = 65535 - (int32_t)(UINT32_MAX / (uint32_t)(65536 + (z < 0 ? -z : z)));
    return z < 0 ? -s : s;
}

static int32_t stepwise(int32_t z) {
    const int32_t size = z < 0 ? -z : z;
    const int32_t t = size > $edge ? 65536 : $least_line;
    return z < 0 ? -t : t;
}

/* No probability is rounded to zero. */
static void softmax(const int32_t *logits, int n, int32_t *out) {
    const int32_t top = logits[largest(logits, n)];
    uint32_t total = 0;
    for (int i = 0; i < n; i++)
        total += (uint32_t)(out[i] = exponential(logits[i] - top));
    for (int i = 0; i < n; i++)
        out[i] = (int32_t)((uint32_t)out[i] * 65535 / total) + 1;
}
