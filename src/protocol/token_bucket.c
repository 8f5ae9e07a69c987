#include "protocol/token_bucket.h"

#include <string.h>

#define USE 1000
#define SECOND 1000
/* A client may borrow these, for skew between nodes and for jitter, plus 1/4 s of its rate. */
#define BORROWED_USES 2
/* Requests that win the draw come at uneven times, so this many uses may be saved for them. */
#define USES_FOR_DRAW 4
/* How many requests win the draw, as a percentage of the rate. */
#define WINNERS_PER_CENT 125
#define OVER_PERIOD 2000

bool rate_is_claim(const struct id *epoch_id)
{
    static const struct id zero;
    return memcmp(epoch_id->bytes, zero.bytes, ID_LEN - 1) == 0;
}

void rate_set_claim(struct use_request *use, enum rate_claim claim)
{
    if (rate_is_claim(&use->epoch_id))
        use->epoch_id.bytes[ID_LEN - 1] = (uint8_t)claim;
}

static enum rate_claim claim_of(const struct use_request *use)
{
    unsigned claim = use->epoch_id.bytes[ID_LEN - 1];
    return rate_is_claim(&use->epoch_id) && claim <= RATE_BORROW ? claim : RATE_IN_TURN;
}

static void earn(struct token_bucket *bucket, uint32_t per_second, int64_t may_save, millis now)
{
    /* Long enough to pay back all that can be borrowed, and short enough not to overflow. */
    millis passed = earliest(latest(now - bucket->counted_at, 0), (millis)60 * SECOND);
    bucket->counted_at = latest(bucket->counted_at, now);
    bucket->spent = latest(bucket->spent - passed * per_second, -may_save);
    bucket->asked = bucket->asked * SECOND / (SECOND + passed);
}

static bool spend(struct token_bucket *bucket, int64_t limit)
{
    if (bucket->spent + USE > limit)
        return false;
    bucket->spent += USE;
    return true;
}

bool token_bucket_allows(struct token_bucket *bucket, uint32_t per_second, millis now)
{
    earn(bucket, per_second, 0, now);
    return per_second == 0 || spend(bucket, (int64_t)per_second * USE);
}

static uint64_t mix(uint64_t state, struct span bytes)
{
    for (size_t i = 0; i < bytes.len; i++) {
        state = (state ^ bytes.data[i]) * 0x9e3779b97f4a7c15U;
        state ^= state >> 32;
    }
    return state;
}

/*
 * Every node draws the same number for a request, and sees about as many requests, so they agree on
 * the winners. A client that steers the number only chooses among its own requests.
 */
static bool wins_draw(const struct token_bucket *bucket, uint32_t per_second,
                      const struct use_request *use)
{
    uint64_t number = mix(1, use->request.input);
    number = mix(mix(number, use->request.salt), SPAN_OF(use->ticket.tag));
    double drawn = (double)(uint32_t)number / ((double)UINT32_MAX + 1);
    return drawn * (double)bucket->asked < (double)per_second * USE * WINNERS_PER_CENT / 100;
}

bool rate_allows_use(struct token_bucket *bucket, uint32_t per_second,
                     const struct use_request *use, millis now)
{
    if (per_second == 0)
        return true;
    enum rate_claim claim = claim_of(use);
    int64_t burst = (int64_t)per_second * USE;
    bool draws = claim == RATE_BY_DRAW && now < bucket->over_until;
    int64_t may_save = draws ? latest((int64_t)USES_FOR_DRAW * USE - burst, 0) : 0;
    earn(bucket, per_second, may_save, now);

    /* A request that loses the draw is still served if the bucket is full. */
    bool loses = draws && bucket->spent > -may_save && !wins_draw(bucket, per_second, use);
    int64_t credit = claim == RATE_BORROW ? (int64_t)BORROWED_USES * USE + burst / 4 : 0;
    bucket->asked += USE;
    if (!loses && spend(bucket, burst + credit))
        return true;
    bucket->over_until = now + OVER_PERIOD;
    return false;
}
