/* On an AVR, constants would otherwise be copied to RAM. */
#if defined(__FLASH) && !defined(__cplusplus) && !defined(__STRICT_ANSI__)
#define TABLE const __flash
#else
#define TABLE const
#endif

static int largest(const $total *values, int n) {
    int best = 0;
    for (int i = 1; i < n; i++)
        best = values[i] > values[best] ? i : best;
    return best;
}

/* A binary search of sorted texts that each end in 0: the place of `text`, or -1. */
static int32_t find(const char *text, TABLE uint8_t *texts, TABLE text_start *starts, int32_t n) {
    for (int32_t low = 0, high = n; low < high;) {
        const int32_t middle = low + (high - low) / 2;
        TABLE uint8_t *known = texts + starts[middle];
        const char *given = text ? text : "";
        for (; *known && *known == (uint8_t)*given; known++)
            given++;
        if (*known == (uint8_t)*given)
            return middle;
        if (*known < (uint8_t)*given)
            low = middle + 1;
        else
            high = middle;
    }
    return -1;
}
