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
#include <stdint.h>

#if DBL_MANT_DIG != 53 || defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ + 0
#error "This model needs 64-bit doubles and NaN: compile it without -ffast-math."
#endif

/* A fused multiply-add would round differently from the model, and could turn a tie. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC push_options
#pragma GCC optimize("fp-contract=off")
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

NODES = """\
/* Walks nodes from a root, and returns the answer at which the row ends. In a cumulative
 * network each node adds to the scores. A node computes the factors that its path still lacks:
 * first ramps from 0 to 1, which need only their ends, then columns and tests. */
static int_fast32_t ${p}_descend(const double *row, int_fast32_t at, int cumulative, double *scores)
{
    double factor[$n_slots], *next = factor;
    *next++ = 1.0;
    do {
        int_fast32_t i, neuron, top = ${p}_first_neuron[at];
        double top_score = -INFINITY;
        for (i = ${p}_first_load[2 * at]; i < (int_fast32_t)${p}_first_load[2 * at + 1]; i++) {
            const int_fast32_t f = ${p}_load[i];
            const double x = row[${p}_column[f]], low = ${p}_low[f], high = ${p}_high[f];
            double held = x > low ? x : low;
            held = held < high ? held : high;
            *next++ = isnan(x) ? ${p}_gaps[${p}_gap[f]] : (held - low) * (1.0 / (high - low));
        }
        for (; i < (int_fast32_t)${p}_first_load[2 * at + 2]; i++) {
            const int_fast32_t f = ${p}_load[i];
            const double x = row[${p}_column[f]], low = ${p}_low[f], high = ${p}_high[f];
            const double origin = ${p}_origin[f];
            double held = x > low ? x : low;
            held = held < high ? held : high;
            *next++ = isnan(x) ? ${p}_gaps[${p}_gap[f]]
                : ${p}_kind[f] == $step ? x > origin
                : ${p}_kind[f] == $level ? x == origin
                : (held - origin) * ${p}_slope[f];
        }
        for (neuron = top; neuron < (int_fast32_t)${p}_first_neuron[at + 1]; neuron++) {
            const int_fast32_t end = ${p}_first_weight[neuron + 1];
            double sum = (cumulative ? scores[${p}_label[neuron]] : 0.0) + ${p}_bias[neuron];
            for (i = ${p}_first_weight[neuron]; i < end; i++)
                sum += ${p}_weight[i] * (factor[${p}_left[i]] * factor[${p}_right[i]]);
            scores[${p}_label[neuron]] = sum;
            sum += ${p}_lean[neuron];
            top = sum > top_score ? neuron : top;
            top_score = sum > top_score ? sum : top_score;
        }
        at = ${p}_target[top];
    } while (at >= 0);
    return -1 - at;
}
"""

ADD_SOFTMAX = """\
static void ${p}_add_softmax(
    const double *row, int_fast32_t root, double kept, double even, double vote, double *total)
{
    double scores[${P}_N_CLASSES] = {0}, top = -INFINITY, sum = 0.0;
    int k;
    ${p}_descend(row, root, 1, scores);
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
    double total[${P}_N_CLASSES] = {0};
    int k, top = 0;
$votes
    for (k = 0; k < ${P}_N_CLASSES; k++) {
        top = total[k] > total[top] ? k : top;
        if (probabilities) probabilities[k] = total[k];
    }
    return top;
}

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC pop_options
#endif
"""
