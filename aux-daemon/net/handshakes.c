#include "aux-daemon/net/handshakes.h"

#define STEPS_PER_TURN 4

void handshakes_init(struct handshakes *all)
{
    TAILQ_INIT(&all->of_roles);
    TAILQ_INIT(&all->begun);
    TAILQ_INIT(&all->fresh);
}

void handshakes_add(struct handshakes *all, struct handshake *handshake, const struct link *link)
{
    handshakes_remove(handshake);
    handshake->is_hello = !handshake->has_begun && link_peek_hello(link, &handshake->claims_role);
    handshake->line = handshake->claims_role ? &all->of_roles
                      : handshake->has_begun ? &all->begun
                                             : &all->fresh;
    handshake->has_begun = true;
    handshake->ready_at = clock_monotonic();
    TAILQ_INSERT_TAIL(handshake->line, handshake, in_line);
}

void handshakes_remove(struct handshake *handshake)
{
    if (handshake->line != NULL)
        TAILQ_REMOVE(handshake->line, handshake, in_line);
    handshake->line = NULL;
}

/* Each line comes first at some step, since anyone can claim a role or drag a handshake out. */
struct handshake *handshakes_take(struct handshakes *all, unsigned step)
{
    struct handshake_line *const first[STEPS_PER_TURN] = {&all->of_roles, &all->of_roles,
                                                          &all->begun, &all->fresh};
    if (step >= STEPS_PER_TURN)
        return NULL;
    struct handshake_line *const lines[] = {first[step], &all->of_roles, &all->begun, &all->fresh};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct handshake *next = TAILQ_FIRST(lines[i]);
        if (next != NULL) {
            handshakes_remove(next);
            return next;
        }
    }
    return NULL;
}

bool handshakes_are_waiting(const struct handshakes *all)
{
    return !TAILQ_EMPTY(&all->of_roles) || !TAILQ_EMPTY(&all->begun) || !TAILQ_EMPTY(&all->fresh);
}
