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

/* How many of the rising values are at most x. */
static int32_t at_most_$type($type x, TABLE $type *values, int32_t n) {
    int32_t low = 0;
    for (; n > 0; n /= 2)
        if (values[low + n / 2] <= x)
            low += n-- / 2 + 1;
    return low;
}

/* The place of x among the rising values, counted from 1; or 0. */
static int32_t place_of_$type($type x, TABLE $type *values, int32_t n) {
    const int32_t found = at_most_$type(x, values, n);
    return found && values[found - 1] == x ? found : 0;
}

static int is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

/* The place of `text` among sorted texts that each end in 0, counted from 1; or 0.
   A looseness of 1 trims it first, and 2 puts it in lower case too. */
static int32_t find_$type(const char *text, int looseness, TABLE uint8_t *texts,
    TABLE $type *starts, int32_t n) {
    const char *end = text = text ? text : "";
    while (*end)
        end++;
    while (looseness && text < end && is_blank(*text))
        text++;
    while (looseness && text < end && is_blank(end[-1]))
        end--;
    for (int32_t low = 0, high = n; low < high;) {
        const int32_t middle = low + (high - low) / 2;
        TABLE uint8_t *known = texts + starts[middle];
        int order = 0;
        for (const char *at = text; !order; at++, known++) {
            const int given = at < end ? (uint8_t)*at : 0;
            order = given + (looseness == 2 && given >= 'A' && given <= 'Z' ? 32 : 0) - *known;
            if (!order && !given)
                return middle + 1;
        }
        low = order > 0 ? middle + 1 : low;
        high = order > 0 ? high : middle;
    }
    return 0;
}

/* The symbol of the next character of UTF-8. It is 0 between words, and at the end. */
static uint32_t next_symbol(const char **text) {
    uint32_t point = (uint8_t)**text;
    int more = (point >= 0xc0) + (point >= 0xe0) + (point >= 0xf0);
    *text += point > 0;
    for (point &= more ? 0x3fu >> more : 0xffu; more && ((uint8_t)**text & 0xc0) == 0x80; more--)
        point = point << 6 | ((uint8_t)*(*text)++ & 0x3fu);
    const int32_t n = (int32_t)(sizeof alphabet / sizeof *alphabet);
    return alphabet_symbols[place_of_uint32_t(point, alphabet, n)];
}

static void mark(uint32_t hash, int32_t first, int32_t end, uint8_t *seen) {
    const int32_t found = place_of_uint32_t(hash, token_hashes + first, end - first);
    if (found)
        seen[(first + found - 1) / 8] |= (uint8_t)(1 << (first + found - 1) % 8);
}

/* Sets the bit of each known word, pair of words and, if wanted, piece of a word.
   A word is a run of even symbols, or one odd one. */
static void mark_tokens(const char *text, int pieces, int32_t first, int32_t end, uint8_t *seen) {
    const uint32_t p = ${P}u, q = ${Q}u;
    uint32_t before = 0, symbol = 0, word = 1, previous = 0, n_words = 0;
    for (text = text ? text : ""; *text || symbol;) {
        const uint32_t next = next_symbol(&text), after = (symbol | next) & 1 ? 0 : next;
        word = symbol ? word * p + symbol : 1;
        if (symbol && pieces)
            mark(((3 * p + before) * p + symbol) * p + after, first, end, seen);
        if (symbol && !after) {
            mark(word, first, end, seen);
            if (n_words++)
                mark(previous * q + word, first, end, seen);
            previous = word;
            word = 1;
        }
        before = after ? symbol : 0;
        symbol = next;
    }
}

/* The first token from k on whose bit is set, or at least `end`. */
static int32_t next_token(const uint8_t *seen, int32_t k, int32_t end) {
    while (k < end && !(seen[k / 8] >> k % 8 & 1))
        k += seen[k / 8] ? 1 : 8 - k % 8;
    return k;
}
#define EACH_TOKEN(k) for (int32_t k = first; (k = next_token(seen, k, end)) < end; k++)
