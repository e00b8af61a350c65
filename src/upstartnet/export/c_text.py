"""The fixed parts of the C export, as templates.

`$p` becomes the prefix, `$P` the same in capitals, `$real` the type, and `$f` its suffix.
"""

HEAD = """\
/* A model exported by upstartnet. C99 or C++, no heap, no state; link with -lm.
 *
 * A row is the ${P}_N_COLUMNS values named in ${p}_columns: NAN for a gap, Unix seconds for a
 * date, ${p}_level(...) for a category, anything for an unused column. Text is UTF-8.
 */
#include <float.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>

#if $too_narrow || defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ + 0
#error "This model needs NaN and a $bits-bit $real: compile it without -ffast-math."
#endif

/* A fused multiply-add would round differently from the model, and could turn a tie. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC push_options
#pragma GCC optimize("fp-contract=off")
/* GCC unrolls loops past the counts in the tables, then warns of the steps that never run. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Warray-bounds"
#elif !defined(_MSC_VER)
#pragma STDC FP_CONTRACT OFF
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define ${P}_N_COLUMNS $n_columns

extern const char *const ${p}_columns[];
/* The code of a level of the category at row[column]; NULL or "" is a gap. */
$real ${p}_level(int column, const char *text);
$declarations
"""

TAIL = """\
#ifdef __cplusplus
}
#endif

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#pragma GCC pop_options
#endif
"""

LEVEL = """\
$real ${p}_level(int column, const char *text)
{
    int_fast32_t low, high;
    if (!text || !*text || column < 0 || column >= ${P}_N_COLUMNS) return NAN;
    low = ${p}_first_spelling[column];
    high = ${p}_first_spelling[column + 1];
    while (low < high) {
        const int_fast32_t middle = low + (high - low) / 2;
        const unsigned char *given = (const unsigned char *)text;
        const unsigned char *known = (const unsigned char *)${p}_spellings[middle];
        while (*given && *given == *known) given++, known++;
        if (*given == *known) return ${p}_codes[middle];
        if (*given < *known) high = middle; else low = middle + 1;
    }
    return ${p}_other_code[column];
}
"""

SPLITS = """\
/* Follows single tests from a root, and returns the answer at which the row ends. */
static int_fast32_t ${p}_follow(const $real *row, int_fast32_t at)
{
    do {
        const $real x = row[${p}_split_column[at]];
        const int holds = ${or_level}x > ${p}_split_threshold[at];
        at = ${p}_split_target[3 * at + (isnan(x) ? 2 : holds)];
    } while (at >= 0);
    return -1 - at;
}
"""

TOP = """\
/* The place of the first top score. */
static int ${p}_top(const $real *scores, int count)
{
    int k, top = 0;
    for (k = 1; k < count; k++) top = scores[k] > scores[top] ? k : top;
    return top;
}
"""

SECONDS = {
    "double": """\
static int64_t ${p}_seconds($real x) { return (int64_t)floor(x); }
""",
    "float": """\
/* A float stands for some two minutes. This is the last of them, so 9:00 sharp is not 8:59. */
static int64_t ${p}_seconds(float x)
{
    const int64_t whole = (int64_t)floorf(x);
    return whole + ((int64_t)floorf(nextafterf(x, INFINITY)) - whole) / 2 * (fabsf(x) > 1e7f);
}
""",
}

FLOOR_DIVISION = """\
static int64_t ${p}_over(int64_t a, int64_t b) { return a / b - (a % b < 0); }
"""

DATE_DECLARATION = """\
/* A date's value in a row. Unlike a plain cast, it never rounds into the next hour. */
$real ${p}_date(int64_t seconds);"""
DATE = """\
$real ${p}_date(int64_t seconds)
{
    const $real x = ($real)seconds;
    const int is_late = ${p}_over(${p}_seconds(x), 3600) > ${p}_over(seconds, 3600);
    return is_late ? nextafter$f(x, -INFINITY) : x;
}
"""

DATE_PART = """\
/* The hour (source 3), weekday (4) or month (5) in UTC. */
static $real ${p}_date_part(int source, $real x)
{
    int64_t seconds, days;
    int_fast32_t day, year;
    if (isnan(x)) return x;
    seconds = ${p}_seconds(${p}_held(x, -9007199254740992.0$f, 9007199254740992.0$f));
    days = ${p}_over(seconds, 86400);
    if (source == 3) return ($real)((seconds - 86400 * days) / 3600);
    if (source == 4) return ($real)((days % 7 + 10) % 7);
    day = (int_fast32_t)((days % 146097 + 719468) % 146097); /* Of 400 years from 1 March. */
    year = (day - day / 1460 + day / 36524 - day / 146096) / 365;
    day -= 365 * year + year / 4 - year / 100;
    return ($real)(((5 * day + 2) / 153 + 2) % 12 + 1);
}
"""

# How each source of an axis turns the cell `x` into its quantity.
_SOURCE, _OTHER = "${p}_axis_source[axis]", "row[${p}_axis_other[axis]]"
READ_DIFFERENCE = f"if ({_SOURCE} == 1) x -= {_OTHER};"
READ_RATIO = f"if ({_SOURCE} == 2) x = {_OTHER} == 0 ? NAN : x / {_OTHER};"
READ_DATE_PART = f"if ({_SOURCE} >= 3) x = ${{p}}_date_part({_SOURCE}, x);"

TABLES = """\
/* An axis has a slot for each knot, each exact value and a gap. Sets the row's slot, and returns
 * how far the row lies towards the next. Exact values that are 0, 1, 2 ... are not stored. */
static $real ${p}_locate(const $real *row, ptrdiff_t axis, int_fast32_t *slot)
{
    const int_fast32_t first = ${p}_first_knot[axis], n_knots = ${p}_first_knot[axis + 1] - first;
    const int_fast32_t n_exact = ${p}_axis_n_exact[axis], first_exact = ${p}_first_exact[axis];
    int_fast32_t at = 0, size = ${p}_first_exact[axis + 1] - first_exact;
    $real x = row[${p}_axis_column[axis]], low, high, fractions[2] = {0, 0};
    $reading
    if (isnan(x)) return *slot = n_knots + n_exact, 0;
    if (size) {
        for (; size > 1; size -= size >> 1)
            at += -(${p}_exact[first_exact + at + (size >> 1)] <= x) & (size >> 1);
        if (${p}_exact[first_exact + at] == x) return *slot = n_knots + at, 0;
    } else if (n_exact && x >= 0 && x < ($real)n_exact && ($real)(int_fast32_t)x == x)
        return *slot = n_knots + (int_fast32_t)x, 0;
    if (n_knots == 1) return *slot = 0, 0;
    /* Where a row lies is hard to guess, so nothing branches on it. */
    for (at = first, size = n_knots - 1; size > 1; size -= size >> 1)
        at += -(${p}_knot[at + (size >> 1)] < x) & (size >> 1);
    low = ${p}_knot[at], high = ${p}_knot[at + 1];
    *slot = at - first + (x > high);
    fractions[1] = (x - low) / (high - low);
    return fractions[(x > low) & (x <= high)];
}

static $real ${p}_mixed(int_fast32_t at, $real fraction)
{
    const $real low = ${p}_entry[at], high = ${p}_entry[at + 1];
    return low + fraction * (high - low);
}

/* Adds a node's tables to its neurons' sums. A plane is one neuron's part of one table. */
static void ${p}_add_tables(const $real *row, ptrdiff_t at, $real *sums)
{
    const ptrdiff_t first = ${p}_first_axis[at], n_axes = ${p}_first_axis[at + 1] - first;
    const ptrdiff_t end = ${p}_first_plane[at + 1];
    int_fast32_t slot[$n_axes] = {0};
    $real fraction[$n_axes] = {0};
    ptrdiff_t i;
    for (i = 0; i < n_axes; i++) fraction[i] = ${p}_locate(row, first + i, slot + i);
    for (i = ${p}_first_plane[at]; i < end; i++) {
        const ptrdiff_t a = ${p}_plane_first[i], b = ${p}_plane_second[i];
        const int_fast32_t start = ${p}_plane_first_value[i], stride = ${p}_plane_stride[i];
        if (b < 0)
            sums[${p}_plane_neuron[i]] += ${p}_mixed(start + slot[a], fraction[a]);
        else {
            const int_fast32_t corner = start + slot[a] * stride + slot[b];
            const $real low = ${p}_mixed(corner, fraction[b]);
            const $real high = ${p}_mixed(corner + stride, fraction[b]);
            sums[${p}_plane_neuron[i]] += low + fraction[a] * (high - low);
        }
    }
}
"""

HELD = """\
static $real ${p}_held($real value, $real least, $real most)
{
    value = value > least ? value : least;
    return value < most ? value : most;
}
"""

NODES = """\
/* Writes a node's factors: 1, then its ramps, then its tests. */
static void ${p}_fill(const $real *row, ptrdiff_t at, $real *value)
{
    ptrdiff_t i, end;
    *value++ = 1;
    for (i = ${p}_first_ramp[at], end = ${p}_first_ramp[at + 1]; i < end; i++) {
        const $real x = row[${p}_ramp_column[i]];
        const $real held = ${p}_held(x, ${p}_ramp_low[i], ${p}_ramp_high[i]);
        *value++ = isnan(x) ? ${p}_ramp_gap[i] : (held - ${p}_ramp_origin[i]) * ${p}_ramp_slope[i];
    }
    for (i = ${p}_first_test[at], end = ${p}_first_test[at + 1]; i < end; i++) {
        const $real x = row[${p}_test_column[i]];
        const int above = x > ${p}_test_origin[i], equal = (x >= ${p}_test_origin[i]) - above;
        *value++ = isnan(x) ? ${p}_test_gap[i] : ($real)(${p}_test_level[i] ? equal : above);
    }
}

/* Walks nodes from a root, and returns the answer at which the row ends. In a cumulative
 * network each node adds to the scores. Sums keep the model's order, so ties fall the same way. */
static ptrdiff_t ${p}_descend(const $real *row, ptrdiff_t at, int cumulative, $real *scores)
{
    $real value[$n_values], sums[$n_classes] = {0};
    do {
        const ptrdiff_t first = ${p}_first_neuron[at];
        const int count = (int)(${p}_first_neuron[at + 1] - first);
        int k;
        ${p}_fill(row, at, value);
        for (k = 0; k < count; k++) {
            const ptrdiff_t end = ${p}_first_weight[first + k + 1];
            $real sum = (cumulative ? scores[${p}_label[first + k]] : 0) + ${p}_bias[first + k];
            for (ptrdiff_t i = ${p}_first_weight[first + k]; i < end; i++)
                sum += ${p}_weight[i] * (value[${p}_left[i]] * value[${p}_right[i]]);
            sums[k] = sum;
        }
        $add_tables
        for (k = 0; k < count; k++) {
            scores[${p}_label[first + k]] = sums[k];
            sums[k] += ${p}_lean[first + k];
        }
        k = ${by_test}${p}_top(sums, count);
        at = ${p}_target[first + k];
    } while (at >= 0);
    return -1 - at;
}
"""
ADD_TABLES = "${p}_add_tables(row, at, sums);"
BY_TEST = "${p}_router[at] ? value[${p}_router[at]] > 0.5$f : "
OR_LEVEL = "${p}_split_level[at] ? x == ${p}_split_threshold[at] : "

ADD_SOFTMAX = """\
static void ${p}_add_softmax($real *scores, $real kept, $real even, $real vote, $real *total)
{
    $real top = -INFINITY, sum = 0;
    int k;
    for (k = 0; k < $n_classes; k++) top = scores[k] > top ? scores[k] : top;
    for (k = 0; k < $n_classes; k++) {
        scores[k] = exp$f(scores[k] - top);
        sum += scores[k];
    }
    for (k = 0; k < $n_classes; k++) total[k] += vote * (scores[k] / sum * kept + even);
}
"""

ADD_ANSWER = """\
static void ${p}_add_answer(int_fast32_t answer, $real vote, $real *total)
{
    int k;
    for (k = 0; k < $n_classes; k++)
        total[k] += vote * ${p}_share[${p}_answer[answer * $n_classes + k]];
}
"""
CLEAR_SCORES = "for (k = 0; k < $n_classes; k++) scores[k] = 0;"
CORRECT = """\
for (int_fast32_t tree = 0; tree < $n_corrections; tree++)
        ${p}_add_answer(${p}_follow(row, ${p}_correction[tree]), 1, scores);"""

# A public function: `$steps` leave its result in `scores` or `total`.
FUNCTION = """\
$signature
{
    $variables
    int k;
    $steps
    $ending
}
"""

# Each calls only those before it, and is left out of a file in which nothing calls it.
HELPERS = (HELD, FLOOR_DIVISION, DATE_PART, TABLES, TOP, NODES, SPLITS, ADD_SOFTMAX, ADD_ANSWER)

CLASSIFIER = """\
#define ${P}_N_CLASSES $n_classes
extern const char *const ${p}_classes[];
/* Fills the probabilities, unless given NULL, and returns the answer's index in ${p}_classes. */"""
TOP_CLASS = "answer = ${p}_top(total, $n_classes);"
CUT = "answer = total[$positive] >= $threshold ? $positive : 1 - $positive;"
GIVE_CLASS = """\
for (k = 0; probabilities && k < $n_classes; k++) probabilities[k] = total[k];
    return answer;"""
