/*
 * A VM's speed can halve from one second to the next, so a run is compared only with the run just
 * before it. Each such duel moves the costs of its two runners a step towards what it showed, which
 * makes their ratio follow the median.
 */
#include "crypto/modexp/race.h"

#include "crypto/modexp/modexp.h"

#include <pthread.h>
#include <time.h>

/* Each runner goes this often at first, and once in each period after that. */
#define HEATS 6
#define REMATCH_PERIOD 67 /* odd, or full batches could always pass over the turn of the lanes */
/* The long period is for a runner that costs this many times the best after this many runs. */
#define FAR_BEHIND 1.5
#define SURE_RUNS 24
#define LONG_PERIOD 1009
/* A runner's steps shrink with each run, from the first of these parts to the second. */
#define COARSEST_STEP 8
#define FINEST_STEP 64

struct standing {
    double cost[RUNNER_COUNT]; /* of one run; only their ratios mean anything */
    unsigned runs[RUNNER_COUNT];
    unsigned choices;
    enum runner last;
    uint64_t last_time;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct standing *standing_of(size_t width)
{
    static struct standing standings[3];
    return &standings[width / 1024 - 2];
}

/* Lanes cost as much for one power as for four, so a trial waits until they can be filled. */
static bool may_try(enum runner runner, size_t width, unsigned count)
{
    if (runner == RUNNER_SINGLE_512)
        return kernel_supports_512(width);
    if (runner == RUNNER_IFMA)
        return kernel_supports_ifma(width);
    return runner != RUNNER_LANES || count == KERNEL_LANES;
}

static double cost_of_each(const struct standing *standing, enum runner runner, unsigned count)
{
    return standing->cost[runner] / (runner == RUNNER_LANES ? count : 1);
}

static bool has_rematch(const struct standing *standing, enum runner runner, bool far_behind)
{
    unsigned period =
        far_behind && standing->runs[runner] >= SURE_RUNS ? LONG_PERIOD : REMATCH_PERIOD;
    return standing->choices % period == runner * (period / RUNNER_COUNT);
}

static enum runner choose(struct standing *standing, size_t width, unsigned count)
{
    enum runner newest = RUNNER_OPENSSL;
    enum runner best = RUNNER_OPENSSL;
    for (enum runner runner = 0; runner < RUNNER_COUNT; runner++) {
        if (standing->runs[runner] > 0 &&
            cost_of_each(standing, runner, count) < cost_of_each(standing, best, count))
            best = runner;
    }
    standing->choices++;
    const double far = FAR_BEHIND * cost_of_each(standing, best, count);
    for (enum runner runner = 0; runner < RUNNER_COUNT; runner++) {
        if (!may_try(runner, width, count))
            continue;
        if (has_rematch(standing, runner, cost_of_each(standing, runner, count) > far))
            return runner;
        if (standing->runs[runner] < standing->runs[newest])
            newest = runner;
    }
    return standing->runs[newest] < HEATS ? newest : best;
}

enum runner race_choose(size_t width, unsigned count)
{
    if (!kernel_supports(width))
        return RUNNER_OPENSSL;
    (void)pthread_mutex_lock(&lock);
    enum runner runner = choose(standing_of(width), width, count);
    (void)pthread_mutex_unlock(&lock);
    return runner;
}

uint64_t race_clock(void)
{
    struct timespec time = {0};
    (void)clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void nudge(struct standing *standing, enum runner runner, bool up)
{
    double factor = 1 + 1.0 / (COARSEST_STEP + standing->runs[runner]);
    standing->cost[runner] *= up ? factor : 1 / factor;
}

static void note(struct standing *standing, enum runner runner, uint64_t time)
{
    enum runner last = standing->last;
    double seen = standing->last_time > 0
                      ? standing->cost[last] * (double)time / (double)standing->last_time
                      : 1;
    if (standing->runs[runner] == 0) {
        standing->cost[runner] = seen;
    } else if (runner != last) {
        bool slower = seen > standing->cost[runner];
        nudge(standing, runner, slower);
        nudge(standing, last, !slower);
    }
    standing->runs[runner] += standing->runs[runner] < FINEST_STEP - COARSEST_STEP;
    standing->last = runner;
    standing->last_time = time;
}

void race_note(size_t width, enum runner runner, uint64_t time)
{
    if (!kernel_supports(width) || time == 0)
        return;
    (void)pthread_mutex_lock(&lock);
    note(standing_of(width), runner, time);
    (void)pthread_mutex_unlock(&lock);
}
