/* The fixed functions of a C export, parted by blank lines. Each uses only those before it, and is
 * left out of a file that does not use it. `real` becomes the chosen type. */

static real upstart_held(real value, real least, real most)
{
    value = value > least ? value : least;
    return value < most ? value : most;
}

/* The place of the first top score. */
static int upstart_top(const real *scores, int count)
{
    int top = 0;
    for (int k = 1; k < count; k++) top = scores[k] > scores[top] ? k : top;
    return top;
}

static int64_t upstart_over(int64_t a, int64_t b) { return a / b - (a % b < 0); }

/* A date's whole seconds. A float stands for some two minutes, and this is the last of them, so
 * that 9:00 sharp is not 8:59. */
static int64_t upstart_seconds(real x)
{
    const real latest = (real)9007199254740992, held = upstart_held(x, -latest, latest);
    const int64_t whole = (int64_t)floor(held);
    if (sizeof x > 4 || fabs(held) < 10000000) return whole;
    return whole + ((int64_t)floor(nextafter(held, INFINITY)) - whole) / 2;
}

real upstart_date(int64_t seconds)
{
    const real x = (real)seconds;
    const int is_late = upstart_over(upstart_seconds(x), 3600) > upstart_over(seconds, 3600);
    return is_late ? nextafter(x, -INFINITY) : x;
}

static real upstart_hour(real x)
{
    return isnan(x) ? x : (real)((upstart_over(upstart_seconds(x), 3600) % 24 + 24) % 24);
}

static real upstart_weekday(real x)
{
    return isnan(x) ? x : (real)((upstart_over(upstart_seconds(x), 86400) % 7 + 10) % 7);
}

static real upstart_month(real x)
{
    /* The day of a cycle of 400 years that starts on 1 March. */
    int64_t day = (upstart_over(upstart_seconds(x), 86400) % 146097 + 719468) % 146097;
    const int64_t year = (day - day / 1460 + day / 36524 - day / 146096) / 365;
    day -= 365 * year + year / 4 - year / 100;
    return isnan(x) ? x : (real)(((5 * day + 2) / 153 + 2) % 12 + 1);
}

/* A quantity's value and its cell; or, on an axis, a slot and the fraction of the way to the next. */
typedef struct { ptrdiff_t index; real value; } upstart_place;

/* Above n of a quantity's points lies cell 2n, on the next one cell 2n + 1, and last is a gap's. */
static inline upstart_place upstart_locate(real x, ptrdiff_t first, ptrdiff_t count)
{
    const real *points = upstart_marks + first;
    upstart_place cell = {2 * count + 1, 0};
    ptrdiff_t at = 0;
    if (isnan(x)) return cell;
    /* Where a row lies is hard to guess, so nothing branches on it. */
#if __GNUC__ >= 8
#pragma GCC unroll 8
#endif
    for (; count > 1; count -= count >> 1) at += (points[at + (count >> 1)] <= x) * (count >> 1);
    cell.index = 2 * at + (points[at] <= x) + (points[at] < x);
    cell.value = x;
    return cell;
}

static inline upstart_place upstart_on_axis(
    upstart_place cell, ptrdiff_t first_cell, ptrdiff_t first_slot, real least, real most)
{
    upstart_place slot = {upstart_slots[first_cell + cell.index], 0};
    const ptrdiff_t at = first_slot + slot.index;
    slot.value = upstart_held((cell.value - upstart_origins[at]) / upstart_widths[at], least, most);
    return slot;
}

static inline real upstart_mix(real low, real high, real fraction)
{
    return low + fraction * (high - low);
}

static inline void upstart_add_curve(real *scores, ptrdiff_t first, upstart_place a)
{
    const real *low = upstart_values + (first + a.index) * $n_scores, *high = low + $n_scores;
    for (int k = 0; k < $n_scores; k++) scores[k] += upstart_mix(low[k], high[k], a.value);
}

static inline void upstart_add_grid(
    real *scores, ptrdiff_t first, ptrdiff_t stride, upstart_place a, upstart_place b)
{
    const real *low = upstart_values + (first + a.index * stride + b.index) * $n_scores;
    const real *high = low + stride * $n_scores;
    for (int k = 0; k < $n_scores; k++)
        scores[k] += upstart_mix(
            upstart_mix(low[k], low[k + $n_scores], b.value),
            upstart_mix(high[k], high[k + $n_scores], b.value), a.value);
}

/* Follows a tree from its root, and adds the values of the leaf at which the row ends. */
static void upstart_add_tree(const real *row, ptrdiff_t at, real vote, real *sums)
{
    while (at >= 0) {
        const real x = row[upstart_split_columns[at]], threshold = upstart_split_thresholds[at];
        at = upstart_split_targets[4 * at + (isnan(x) ? 3 : (x >= threshold) + (x > threshold))];
    }
    for (int k = 0; k < $leaf_size; k++)
        sums[k] += vote * upstart_tree_leaves[(-1 - at) * $leaf_size + k];
}

/* What a neuron weighs: by kind, whether a cell is above, equal or missing; or else its number. */
static real upstart_input(const real *row, ptrdiff_t i)
{
    const real x = row[upstart_input_column[i]], value = upstart_input_value[i];
    const int kind = upstart_input_kind[i];
    if (isnan(x)) return upstart_input_gap[i];
    if (kind < 3) return (real)(kind == 0 ? x > value : kind == 1 && x == value);
    return (upstart_held(x, upstart_input_low[i], upstart_input_high[i]) - value)
        * upstart_input_slope[i];
}

/* Likewise for a network of layers. Sums keep the model's order, so ties fall the same way. */
static void upstart_add_layers(const real *row, ptrdiff_t at, real vote, real *sums)
{
    while (at >= 0) {
        const ptrdiff_t first = upstart_first_neuron[at];
        const int count = (int)(upstart_first_neuron[at + 1] - first);
        const real *weight = upstart_weights + upstart_first_weight[at];
        real scores[$n_answers] = {0};
        for (int k = 0; k < count; k++) scores[k] = upstart_biases[first + k];
        for (ptrdiff_t i = upstart_first_input[at]; i < upstart_first_input[at + 1]; i++) {
            const real input = upstart_input(row, i);
            for (int k = 0; k < count; k++) scores[k] += input * *weight++;
        }
        at = upstart_neuron_targets[first + upstart_top(scores, count)];
    }
    for (int k = 0; k < $leaf_size; k++)
        sums[k] += vote * upstart_layer_leaves[(-1 - at) * $leaf_size + k];
}

/* Adds a vote to two classes' probabilities, with a share of each spread evenly. */
static void upstart_add_logit(const real *scores, real spread, real vote, real *answers)
{
    const real odds = exp(-fabs(scores[0])), likelier = 1 / (1 + odds);
    answers[scores[0] > 0] += vote * ((1 - spread) * likelier + spread / 2);
    answers[!(scores[0] > 0)] += vote * ((1 - spread) * odds * likelier + spread / 2);
}

/* Adds a vote to the classes' probabilities, with a share of each spread evenly. */
static void upstart_add_softmax(real *scores, real spread, real vote, real *answers)
{
    const real top = scores[upstart_top(scores, $n_scores)];
    real sum = 0;
    for (int k = 0; k < $n_scores; k++) sum += scores[k] = exp(scores[k] - top);
    for (int k = 0; k < $n_scores; k++)
        answers[k] += vote * ((1 - spread) * (scores[k] / sum) + spread / $n_scores);
}

real upstart_level(int column, const char *text)
{
    int_fast32_t low, high;
    if (!text || !*text || column < 0 || column >= UPSTART_N_COLUMNS) return NAN;
    low = upstart_first_spelling[column];
    high = upstart_first_spelling[column + 1];
    while (low < high) {
        const int_fast32_t middle = low + (high - low) / 2;
        const unsigned char *given = (const unsigned char *)text;
        const unsigned char *known = (const unsigned char *)upstart_spellings[middle];
        while (*given && *given == *known) given++, known++;
        if (*given == *known) return upstart_codes[middle];
        if (*given < *known) high = middle; else low = middle + 1;
    }
    return upstart_other_code[column];
}
