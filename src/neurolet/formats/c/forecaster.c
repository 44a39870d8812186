/* The mean of lags near + 1 to far. The newest comes first, and each is `stride` after the last. */
static real window(const real *past, int stride, int near, int far) {
    real sum = 0;
    for (int lag = near; lag < far; lag++)
        sum += past[lag * stride];
    return sum / (real)(far - near);
}

/* Make `value` the newest lag or, with `fill`, every lag. */
static void push(real *past, int stride, real value, int fill) {
    for (int lag = $n_lags - 1; lag > 0; lag--)
        past[lag * stride] = fill ? value : past[(lag - 1) * stride];
    past[0] = value;
}

/* One output's windows less its level, and then the level. Returns what is carried over. */
static real read_past(const real *past, TABLE int32_t *edges, TABLE real *carry, real *taps) {
    const real level = window(past, $n_outputs, 0, $season);
    real carried = 0;
    for (int i = 0; i < $n_windows; i++)
        taps[i * $n_outputs] = (window(past, $n_outputs, edges[i], edges[i + 1]) - level) / $spread;
    taps[$n_windows * $n_outputs] = level;
    for (int lag = 0; lag < $n_lags; lag++)
        carried += carry[lag] * past[lag * $n_outputs];
    return carried;
}

/* A member's weights are given for 1, 2, 4... steps ahead. */
static real weight_at(TABLE real *all, int member, int32_t ahead) {
    TABLE real *weights = all + member * $n_horizons;
    const real place = log2f((real)ahead);
    const int below = (int)place;
    if (below >= $n_horizons - 1)
        return weights[$n_horizons - 1];
    return weights[below] + (place - (real)below) * (weights[below + 1] - weights[below]);
}

static number within(number value, number low, number high) {
    return value < low ? low : value > high ? high : value;
}
