"""The fixed parts of the C export. Each `$p` becomes the prefix, and `$P` the same in capitals."""

HEAD = """\
/* A classifier exported by upstartnet. C99, no heap, no state; link with -lm.
 *
 * ${p}_predict takes the ${P}_N_COLUMNS values named in ${p}_columns: NAN for a gap,
 * Unix seconds for a date, ${p}_level(...) for a category, anything for an unused column.
 * It fills ${P}_N_CLASSES probabilities, unless given NULL, and returns the top class's
 * index in ${p}_classes. Text is UTF-8.
 */
#include <float.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>

#if DBL_MANT_DIG != 53 || defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ + 0
#error "This model needs 64-bit doubles and NaN: compile it without -ffast-math."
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

#define ${P}_N_COLUMNS $n_columns
#define ${P}_N_CLASSES $n_classes

int ${p}_predict(const double *row, double *probabilities);
double ${p}_level(int column, const char *text);
"""

LEVEL = """\
/* The code of a level of the category at row[column]; NULL or "" is a gap. */
double ${p}_level(int column, const char *text)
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
static int_fast32_t ${p}_follow(const double *row, int_fast32_t at)
{
    do {
        const double x = row[${p}_split_column[at]], threshold = ${p}_split_threshold[at];
        const int holds = ${p}_split_is_level[at] ? x == threshold : x > threshold;
        at = ${p}_split_target[3 * at + (isnan(x) ? 2 : holds)];
    } while (at >= 0);
    return -1 - at;
}
"""

WALK = """\
/* Sums are quickest in several parts at once, which moves a score by less than CLOSE / 4. A row
 * with a closer call than CLOSE is scored again in the model's order, so ties fall the same way. */
#define ${P}_CLOSE $close
struct ${p}_walk { const double *row; int has_gap, in_order, is_close; };

/* The place of the first top score. */
static int ${p}_top(struct ${p}_walk *walk, const double *scores, int count)
{
    int k, top = 0, n_near = 0;
    for (k = 1; k < count; k++) top = scores[k] > scores[top] ? k : top;
    for (k = 0; k < count; k++) n_near += scores[top] - scores[k] < ${P}_CLOSE;
    walk->is_close |= n_near > 1;
    return top;
}
"""

NODES = """\
/* NaN gives the least: a test is a ramp of infinite slope, so 0 * INFINITY is a test that fails. */
static double ${p}_held(double value, double least, double most)
{
    value = value > least ? value : least;
    return value < most ? value : most;
}

/* Writes a node's values: factors that share the bounds 0 and 1, factors with their own bounds,
 * tests of a level, then products. Factors go in pairs, for vector units; any spare is unused. */
static void ${p}_fill(const struct ${p}_walk *walk, ptrdiff_t at, double *restrict value)
{
    const double *row = walk->row;
    const ptrdiff_t first = ${p}_first_factor[3 * at], end = ${p}_first_factor[3 * at + 3];
    const ptrdiff_t end_product = ${p}_first_product[at + 1];
    ptrdiff_t i, count = end - first;
    for (int own = 0; own < 2; own++) {
        const ptrdiff_t stop = ${p}_first_factor[3 * at + own + 1];
        ptrdiff_t j = own * ${p}_first_bound[at];
        for (i = ${p}_first_factor[3 * at + own]; i < stop; i += 2, j += 2 * own) {
            double *pair = value + (i - first);
            pair[0] = (row[${p}_column[i]] - ${p}_origin[i]) * ${p}_slope[i];
            pair[1] = (row[${p}_column[i + 1]] - ${p}_origin[i + 1]) * ${p}_slope[i + 1];
            for (int k = 0; k < 2; k++)
                pair[k] = ${p}_held(pair[k], ${p}_least[j + k], ${p}_most[j + k]);
        }
    }
    for (i = ${p}_first_factor[3 * at + 2]; i < end; i++) {
        const double x = row[${p}_column[i]];
        value[i - first] = (x >= ${p}_origin[i]) - (x > ${p}_origin[i]); /* == would branch. */
    }
    for (i = first; walk->has_gap && i < end; i++)
        if (isnan(row[${p}_column[i]])) value[i - first] = ${p}_gaps[${p}_gap[i]];
    for (i = ${p}_first_product[at]; i < end_product; i++)
        value[count++] = value[${p}_left[i]] * value[${p}_right[i]];
}

/* The weights from start on, times the values, in eight sums that do not wait for each other. */
static double ${p}_dot(ptrdiff_t start, const double *value, ptrdiff_t count)
{
    double s[8] = {0}, rest = 0.0;
    ptrdiff_t i;
    for (i = 0; i + 8 <= count; i += 8) {
        s[0] += ${p}_weight[start + i] * value[i];
        s[1] += ${p}_weight[start + i + 1] * value[i + 1];
        s[2] += ${p}_weight[start + i + 2] * value[i + 2];
        s[3] += ${p}_weight[start + i + 3] * value[i + 3];
        s[4] += ${p}_weight[start + i + 4] * value[i + 4];
        s[5] += ${p}_weight[start + i + 5] * value[i + 5];
        s[6] += ${p}_weight[start + i + 6] * value[i + 6];
        s[7] += ${p}_weight[start + i + 7] * value[i + 7];
    }
    for (; i < count; i++) rest += ${p}_weight[start + i] * value[i];
    return ((s[0] + s[2]) + (s[4] + s[6])) + ((s[1] + s[3]) + (s[5] + s[7])) + rest;
}

/* Walks nodes from a root, and returns the answer at which the row ends. In a cumulative
 * network each node adds to the scores. A neuron has a weight for every value, or none. */
static ptrdiff_t ${p}_descend(struct ${p}_walk *walk, ptrdiff_t at, int cumulative, double *scores)
{
    double value[$n_values + 1], leaning[${P}_N_CLASSES];
    do {
        const ptrdiff_t first = ${p}_first_neuron[at], end = ${p}_first_neuron[at + 1];
        const ptrdiff_t end_term = ${p}_first_term[at + 1];
        ${p}_fill(walk, at, value);
        for (ptrdiff_t neuron = first; neuron < end; neuron++) {
            const ptrdiff_t start = ${p}_first_weight[neuron], stop = ${p}_first_weight[neuron + 1];
            double sum = (cumulative ? scores[${p}_label[neuron]] : 0.0) + ${p}_bias[neuron];
            if (!walk->in_order)
                sum += ${p}_dot(start, value, stop - start);
            else if (stop > start)
                for (ptrdiff_t i = ${p}_first_term[at]; i < end_term; i++)
                    sum += ${p}_weight[start + ${p}_term[i]] * value[${p}_term[i]];
            scores[${p}_label[neuron]] = sum;
            leaning[neuron - first] = sum + ${p}_lean[neuron];
        }
        at = ${p}_target[first + ${p}_top(walk, leaning, (int)(end - first))];
    } while (at >= 0);
    return -1 - at;
}
"""

ADD_SOFTMAX = """\
static void ${p}_add_softmax(
    struct ${p}_walk *walk, ptrdiff_t root, double kept, double even, double vote, double *total)
{
    double scores[${P}_N_CLASSES] = {0}, top = -INFINITY, sum = 0.0;
    int k;
    ${p}_descend(walk, root, 1, scores);
    for (k = 0; k < ${P}_N_CLASSES; k++) top = scores[k] > top ? scores[k] : top;
    for (k = 0; k < ${P}_N_CLASSES; k++) {
        scores[k] = exp(scores[k] - top);
        sum += scores[k];
    }
    for (k = 0; k < ${P}_N_CLASSES; k++) total[k] += vote * (scores[k] / sum * kept + even);
}
"""

ADD_ANSWER = """\
static void ${p}_add_answer(int_fast32_t answer, double vote, double *total)
{
    int k;
    for (k = 0; k < ${P}_N_CLASSES; k++)
        total[k] += vote * ${p}_share[${p}_answer[answer * ${P}_N_CLASSES + k]];
}
"""

PREDICT = """\
int ${p}_predict(const double *row, double *probabilities)
{
    struct ${p}_walk walk = {row, 0, $in_order, 0};
    double total[${P}_N_CLASSES];
    int k, top;
    for (k = 0; k < $n_used; k++) walk.has_gap |= isnan(row[${p}_used_column[k]]);
    for (;; walk.in_order = 1) {
        for (k = 0; k < ${P}_N_CLASSES; k++) total[k] = 0.0;
$votes
        top = ${p}_top(&walk, total, ${P}_N_CLASSES);
        if (walk.in_order || !walk.is_close) break;
    }
    for (k = 0; probabilities && k < ${P}_N_CLASSES; k++) probabilities[k] = total[k];
    return top;
}

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#pragma GCC pop_options
#endif
"""
