#include "crypto/ecdsa/presign.h"

#include "base/yield.h"
#include "crypto/ct_mask.h"
#include "crypto/ecdsa/multiple.h"
#include "crypto/random.h"

#include <string.h>

/* One round's work. It holds secrets, and is wiped as a whole. */
struct round {
    struct presigning *state;
    const struct curve *curve;
    struct reader in[NODE_SLOTS];
    struct buffer *out;
    struct scalar_source source;
    struct scalar terms[MAX_NODES];
    struct scalar value;
    struct scalar product;
    const char *flaw; /* the first check that failed */
};

bool batch_plan_check(const struct batch_plan *plan, struct error *err)
{
    return (plan->threshold >= 2 && plan->threshold <= EC_THRESHOLD_MAX && plan->count > 0 &&
            set_size(plan->members) == 2 * plan->threshold - 1 &&
            set_size(plan->signers) == plan->threshold &&
            set_within(plan->signers, plan->members)) ||
           FAIL(err, ERROR_MALFORMED, "a batch takes exactly %u members, %u of them signers",
                2 * plan->threshold - 1, plan->threshold);
}

size_t presigning_size(const struct batch_plan *plan)
{
    return sizeof(struct presigning) + plan->count * sizeof(struct presign_shares);
}

node_set presign_receivers(const struct batch_plan *plan, unsigned round)
{
    return round == PRESIGN_ROUNDS ? plan->signers : plan->members;
}

static void require(struct round *round, bool condition, const char *flaw)
{
    if (!condition && round->flaw == NULL)
        round->flaw = flaw;
}

/* Shares a value with a fresh polynomial of degree t. NULL stands for a random value. */
static void deal(struct round *round, const struct scalar *secret)
{
    const struct batch_plan *plan = &round->state->plan;
    if (secret != NULL)
        round->terms[0] = *secret;
    for (unsigned m = secret != NULL; m < plan->threshold; m++)
        scalar_draw(&round->source, round->curve, &round->terms[m]);
    FOR_EACH_NODE (i, plan->members) {
        scalar_evaluate(round->curve, &round->value, round->terms, plan->threshold, i);
        put_scalar(&round->out[i], round->curve, &round->value);
    }
}

static void deal_product(struct round *round, const struct scalar *a, const struct scalar *b)
{
    scalar_multiply(round->curve, &round->product, a, b);
    deal(round, &round->product);
}

/* This member's share of the sum of what all have dealt. */
static void take_dealt(struct round *round, struct scalar *share)
{
    *share = (struct scalar){0};
    FOR_EACH_NODE (h, round->state->plan.members) {
        get_scalar(&round->in[h], round->curve, &round->value);
        scalar_add(round->curve, share, share, &round->value);
    }
}

static void reveal(struct round *round, const struct scalar *share)
{
    put_scalar(&round->out[PRESIGN_TO_ALL], round->curve, share);
}

static void take_opened(struct round *round, struct scalar *value, const char *flaw)
{
    size_t place = 0;
    FOR_EACH_NODE (h, round->state->plan.members)
        get_scalar(&round->in[h], round->curve, &round->terms[place++]);
    require(round, opening_open(&round->state->opening, round->terms, value), flaw);
}

static node_set other_signers(const struct presigning *state)
{
    return set_has(state->plan.signers, state->self) ? state->plan.signers & ~node_bit(state->self)
                                                     : 0;
}

static void send_masks(struct round *round, struct scalar *sum)
{
    FOR_EACH_NODE (h, other_signers(round->state)) {
        scalar_draw(&round->source, round->curve, &round->value);
        put_scalar(&round->out[h], round->curve, &round->value);
        scalar_add(round->curve, sum, sum, &round->value);
    }
}

static void take_masks(struct round *round, struct scalar *sum)
{
    FOR_EACH_NODE (h, other_signers(round->state)) {
        get_scalar(&round->in[h], round->curve, &round->value);
        scalar_subtract(round->curve, sum, sum, &round->value);
    }
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `each` is being declared */
#define FOR_EACH_PRESIGNATURE(each, state)                                                         \
    for (struct presign_shares *each = (state)->shares;                                            \
         each < (state)->shares + (state)->plan.count; each++)
/* NOLINTEND(bugprone-macro-parentheses) */

static void deal_randomness(struct round *round)
{
    deal(round, NULL); /* e */
    FOR_EACH_PRESIGNATURE (own, round->state) {
        yield_if_due();
        for (int n = 0; n < 4; n++)
            deal(round, NULL); /* a, a', a'' and b */
        send_masks(round, &own->mask_u);
        send_masks(round, &own->mask_v);
    }
}

/* A product of two shares has degree 2t, so the 2t + 1 members' lambda_i bring it back to t. */
static void deal_products(struct round *round)
{
    struct presigning *state = round->state;
    const struct scalar lambda =
        scalar_lagrange_var(round->curve, state->plan.members, state->self, 0);
    struct scalar weighted[2]; /* lambda_i b_i and lambda_i x_i */
    scalar_multiply(round->curve, &weighted[1], &lambda, &state->x);
    take_dealt(round, &state->e);
    FOR_EACH_PRESIGNATURE (own, state) {
        yield_if_due();
        take_dealt(round, &own->a);
        take_dealt(round, &own->a1);
        take_dealt(round, &own->a2);
        take_dealt(round, &own->b);
        take_masks(round, &own->mask_u);
        take_masks(round, &own->mask_v);
        scalar_multiply(round->curve, &weighted[0], &lambda, &own->b);
        deal_product(round, &own->a, &weighted[0]);
        deal_product(round, &own->a1, &weighted[0]);
        deal_product(round, &own->a, &weighted[1]);
        deal_product(round, &own->a2, &weighted[1]);
    }
    wipe(weighted, sizeof(weighted));
}

static void reveal_w(struct round *round)
{
    FOR_EACH_PRESIGNATURE (own, round->state) {
        yield_if_due();
        take_dealt(round, &own->w);
        take_dealt(round, &own->w1);
        take_dealt(round, &own->z);
        take_dealt(round, &own->z1);
        reveal(round, &own->w);
    }
}

/*
 * Montgomery's trick inverts all the w's at once. The first loop sets each `nonce` to b_i times the
 * earlier w's. In the second, `inverse` is 1 / (D times the w's up to and including this one).
 */
static void reveal_e(struct round *round)
{
    struct presigning *state = round->state;
    const struct curve *curve = round->curve;
    struct buffer opened = {0};
    struct scalar *w = (void *)buffer_extend(&opened, state->plan.count * sizeof(*w));
    struct scalar inverse = {{1}};
    round->out[PRESIGN_TO_ALL].failed |= w == NULL;
    for (size_t n = 0; w != NULL && n < state->plan.count; n++) {
        take_opened(round, &w[n], "the shares of w");
        DECLASSIFY(&w[n], sizeof(w[n]));
        scalar_multiply(curve, &state->shares[n].nonce, &state->shares[n].b, &inverse);
        scalar_multiply(curve, &inverse, &inverse, &w[n]);
    }
    require(round, !scalar_is_zero(curve, &inverse), "w, which is zero");
    scalar_invert_var(curve, &inverse, &inverse);
    scalar_multiply(curve, &inverse, &inverse, &state->opening.inverse_denominator);
    for (size_t n = state->plan.count; w != NULL && n-- > 0;) {
        scalar_multiply(curve, &state->shares[n].nonce, &state->shares[n].nonce, &inverse);
        scalar_multiply(curve, &inverse, &inverse, &w[n]);
    }
    buffer_free(&opened);
    reveal(round, &state->e);
}

/* Leaves e first + second in round->value. */
static void challenge(struct round *round, const struct scalar *first, const struct scalar *second)
{
    scalar_multiply(round->curve, &round->value, &round->state->e, first);
    scalar_add(round->curve, &round->value, &round->value, second);
}

static void reveal_rho(struct round *round)
{
    take_opened(round, &round->state->e, "the shares of e");
    require(round, !scalar_is_zero(round->curve, &round->state->e), "e, which is zero");
    FOR_EACH_PRESIGNATURE (own, round->state) {
        yield_if_due();
        challenge(round, &own->a, &own->a1);
        reveal(round, &round->value);
        challenge(round, &own->a, &own->a2);
        reveal(round, &round->value);
    }
}

/* Opens rho, and reveals e product + sacrificed - rho factor. A false rho would leak `factor`. */
static void reveal_residue(struct round *round, const struct scalar *product,
                           const struct scalar *sacrificed, const struct scalar *factor)
{
    take_opened(round, &round->product, "the shares of rho");
    scalar_multiply(round->curve, &round->product, &round->product, factor);
    challenge(round, product, sacrificed);
    scalar_subtract(round->curve, &round->value, &round->value, &round->product);
    reveal(round, &round->value);
}

static size_t row_len(const struct presigning *state, size_t first)
{
    return state->plan.count - first < POINTS_ROW_MAX ? state->plan.count - first : POINTS_ROW_MAX;
}

static void reveal_residues(struct round *round)
{
    struct presigning *state = round->state;
    struct buffer *out = &round->out[PRESIGN_TO_ALL];
    const struct scalar *nonces[POINTS_ROW_MAX];
    uint8_t encoded[POINTS_ROW_MAX][POINT_MAX_LEN];
    for (size_t first = 0; first < state->plan.count; first += POINTS_ROW_MAX) {
        const struct presign_shares *own = &state->shares[first];
        for (size_t n = 0; n < row_len(state, first); n++)
            nonces[n] = &own[n].nonce;
        out->failed |= !multiples_encode(round->curve, nonces, row_len(state, first), encoded);
        for (size_t n = 0; n < row_len(state, first); n++) {
            yield_if_due();
            reveal_residue(round, &own[n].w, &own[n].w1, &own[n].b);
            reveal_residue(round, &own[n].z, &own[n].z1, &state->x);
            put_bytes(out, encoded[n], round->curve->point_len);
        }
    }
}

/* The R_i must lie on one polynomial too. Their weighted sum is R = (1 / a) G. */
static void take_nonce_point(struct round *round, struct point *sum)
{
    const struct opening *opening = &round->state->opening;
    struct point terms[MAX_NODES];
    size_t place = 0;
    FOR_EACH_NODE (h, round->state->plan.members)
        get_point(&round->in[h], round->curve, &terms[place++]);
    for (unsigned n = 0; n < opening->check_count; n++) {
        point_dot_var(round->curve, sum, terms, opening->checks[n], opening->members);
        require(round, point_is_identity_var(round->curve, sum), "the points R_i");
    }
    point_dot_var(round->curve, sum, terms, opening->at_zero, opening->members);
}

/* Appends weight * share + pad. */
static void keep(struct round *round, const struct scalar *weight, const struct scalar *share,
                 const struct scalar *pad)
{
    scalar_multiply(round->curve, &round->value, weight, share);
    scalar_add(round->curve, &round->value, &round->value, pad);
    reveal(round, &round->value);
}

/* Each sigma and tau must be 0 on its own: in a sum, offsets could cancel across the batch. */
static void take_residues(struct round *round)
{
    for (int n = 0; n < 2; n++) {
        take_opened(round, &round->product, "the shares of sigma or tau");
        require(round, scalar_is_zero(round->curve, &round->product), "the products");
    }
}

static void keep_presignature(struct round *round, const struct presign_shares *own,
                              const struct scalar *lambda, const uint8_t *nonce_point)
{
    struct scalar r;
    scalar_reduce(round->curve, &r, nonce_point + 1);
    require(round, !scalar_is_zero(round->curve, &r), "r, which is zero");
    reveal(round, &r);
    keep(round, lambda, &own->a, &own->mask_u);
    scalar_multiply(round->curve, &r, &r, lambda);
    keep(round, &r, &own->z, &own->mask_v);
}

static void keep_presignatures(struct round *round)
{
    struct presigning *state = round->state;
    const struct scalar lambda =
        scalar_lagrange_var(round->curve, state->plan.signers, state->self, 0);
    struct point row[POINTS_ROW_MAX];
    uint8_t encoded[POINTS_ROW_MAX][POINT_MAX_LEN];
    for (size_t first = 0; first < state->plan.count; first += POINTS_ROW_MAX) {
        for (size_t n = 0; n < row_len(state, first); n++) {
            yield_if_due();
            take_residues(round);
            take_nonce_point(round, &row[n]);
        }
        require(round, points_encode(round->curve, row, row_len(state, first), encoded),
                "R, which is the identity");
        for (size_t n = 0; n < row_len(state, first); n++)
            keep_presignature(round, &state->shares[first + n], &lambda, encoded[n]);
    }
}

static bool check_round(const struct round *round, bool had_input, struct error *err)
{
    struct presigning *state = round->state;
    FOR_EACH_NODE (h, had_input ? state->plan.members : 0)
        state->malformed |= reader_done(&round->in[h]) ? 0 : node_bit(h);
    if (state->malformed != 0)
        return FAIL(err, ERROR_MALFORMED, "a member's message is malformed");
    if (round->flaw != NULL)
        return FAIL(err, ERROR_WRONG_ANSWER, "a member cheated with %s", round->flaw);
    for (size_t i = 0; i < NODE_SLOTS; i++) {
        if (round->out[i].failed)
            return FAIL_MEMORY(err);
    }
    return !round->source.failed || FAIL_RANDOM(err);
}

static bool perform(void (*work)(struct round *), struct presigning *state, const struct span *in,
                    struct buffer out[static NODE_SLOTS], struct error *err)
{
    struct round round = {.state = state, .curve = state->plan.curve, .out = out};
    FOR_EACH_NODE (h, in != NULL ? state->plan.members : 0)
        round.in[h] = reader_of(in[h]);
    work(&round);
    bool ok = check_round(&round, in != NULL, err);
    for (size_t i = 0; !ok && i < NODE_SLOTS; i++)
        buffer_free(&out[i]);
    wipe(&round, sizeof(round));
    return ok;
}

bool presign_begin(struct presigning *state, const struct batch_plan *plan, unsigned self,
                   struct span share, struct buffer out[static NODE_SLOTS], struct error *err)
{
    if (!batch_plan_check(plan, err))
        return false;
    memset(state, 0, presigning_size(plan));
    state->plan = *plan;
    state->self = self;
    opening_init_var(&state->opening, plan->curve, plan->members, plan->signers);
    return (scalar_decode(plan->curve, &state->x, share) ||
            FAIL(err, ERROR_NO_SHARE, "its share is malformed")) &&
           perform(deal_randomness, state, NULL, out, err);
}

bool presign_step(struct presigning *state, unsigned round, const struct span in[static NODE_SLOTS],
                  struct buffer out[static NODE_SLOTS], struct error *err)
{
    static void (*const after_round[PRESIGN_ROUNDS])(struct round *) = {[1] = deal_products,
                                                                        [2] = reveal_w,
                                                                        [3] = reveal_e,
                                                                        [4] = reveal_rho,
                                                                        [5] = reveal_residues};
    return perform(after_round[round], state, in, out, err);
}

bool presign_finish(struct presigning *state, const struct span in[static NODE_SLOTS],
                    struct buffer *presignatures, struct error *err)
{
    struct buffer out[NODE_SLOTS] = {[PRESIGN_TO_ALL] = *presignatures};
    bool ok = perform(keep_presignatures, state, in, out, err);
    *presignatures = out[PRESIGN_TO_ALL];
    return ok;
}
