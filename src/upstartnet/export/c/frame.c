/* A model exported by upstartnet. C99 or C++, no heap, no state; link with -lm.
 *
 * A row is the UPSTART_N_COLUMNS values named in upstart_columns: NAN for a gap, Unix seconds for a
 * date, upstart_level(...) for a category, anything for an unused column. Text is UTF-8.
 */
#include <float.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>

#if $too_narrow || defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ + 0
#error "This model needs NaN and a $bits-bit real: compile it without -ffast-math."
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

#define UPSTART_N_COLUMNS $n_columns

extern const char *const upstart_columns[];
/* The code of a level of the category at row[column]; NULL or "" is a gap. */
real upstart_level(int column, const char *text);
$declarations

$body

#ifdef __cplusplus
}
#endif

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#pragma GCC pop_options
#endif
