#include "hermes/crypto/race.h"

#include "hermes/crypto/kernel.h"

#include <stdatomic.h>

/* Each runner goes this often at first, and then now and again, in case its luck was bad. */
#define HEATS 6
#define REMATCH_PERIOD 64

struct standing {
    _Atomic uint64_t best[RUNNER_COUNT];
    _Atomic unsigned runs[RUNNER_COUNT];
    _Atomic unsigned choices;
};

static struct standing *standing_of(size_t width)
{
    static struct standing standings[3];
    return &standings[width / 1024 - 2];
}

enum runner race_choose(size_t width, unsigned count)
{
    if (!kernel_supports(width))
        return RUNNER_OPENSSL;
    struct standing *standing = standing_of(width);
    unsigned turn = ++standing->choices % REMATCH_PERIOD;
    enum runner entrants = count == KERNEL_LANES ? RUNNER_COUNT : RUNNER_LANES;
    for (enum runner runner = entrants; runner-- > 0;) {
        if (standing->runs[runner] < HEATS || turn == runner)
            return runner;
    }
    enum runner alone = standing->best[RUNNER_SINGLE] < standing->best[RUNNER_OPENSSL]
                            ? RUNNER_SINGLE
                            : RUNNER_OPENSSL;
    uint64_t together = standing->best[RUNNER_LANES];
    return together != 0 && together < count * standing->best[alone] ? RUNNER_LANES : alone;
}

uint64_t race_clock(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

void race_note(size_t width, enum runner runner, uint64_t started)
{
    if (!kernel_supports(width))
        return;
    struct standing *standing = standing_of(width);
    uint64_t time = race_clock() - started;
    if (standing->runs[runner]++ == 0 || time < standing->best[runner])
        standing->best[runner] = time;
}
