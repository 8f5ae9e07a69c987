#include "dealer/changes/roster_review.h"

#include "dealer/cluster/records.h"
#include "survey/roster_safety.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct review {
    struct cluster *cluster;
    struct roster_change change;
    bool unsafe;
    struct buffer *advice;
    struct epoch epoch; /* of the key at hand */
};

static void advise(struct review *review, const char *format, ...) PRINTF_LIKE(2, 3);

static void advise(struct review *review, const char *format, ...)
{
    char line[NAME_LIST_SIZE + ERROR_TEXT_MAX];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    put_bytes(review->advice, line, strlen(line));
    put_u8(review->advice, '\n');
}

static void advise_on_key(struct review *review, const char *name,
                          const struct roster_effect *effect)
{
    const struct roster *after = review->change.after;
    char names[NAME_LIST_SIZE];
    if (effect->strands)
        advise(review,
               "Key %s has too few holders left to sign. Bring others back, or run "
               "'hermes-dealer reshare %s --from-key FILE'.",
               name, name);
    if (effect->exposes)
        advise(review, "Key %s can be computed from the disks of nodes %s, so wipe them.", name,
               roster_names(review->change.before, effect->strays, names));
    if (effect->needs_old_state != 0)
        advise(review,
               "Key %s cannot sign until node %s has its old state directory, or you run "
               "'hermes-dealer reshare %s --from-key FILE'.",
               name, roster_names(after, effect->needs_old_state, names), name);
    if (effect->needs_deal != 0)
        advise(review,
               "Key %s reaches node %s only through 'hermes-dealer reshare %s --from-key FILE'.",
               name, roster_names(after, effect->needs_deal, names), name);
}

static bool check_safe(const struct review *review, const char *name,
                       const struct roster_effect *effect, struct error *err)
{
    const struct roster *before = review->change.before;
    char names[NAME_LIST_SIZE];
    if (effect->strands)
        return FAIL(err, ERROR_CONFLICT,
                    "key %s needs %u nodes to sign, and this would leave it with %s; first give it "
                    "more holders or a lower threshold ('hermes-dealer reshare %s --from-key "
                    "FILE'), or override this with --unsafe",
                    name, scheme_nodes_to_use(review->epoch.scheme, review->epoch.threshold),
                    roster_names(before, effect->keepers, names), name);
    return !effect->exposes ||
           FAIL(err, ERROR_CONFLICT,
                "nodes %s would be removed, replaced or unreachable, and %u of their shares make "
                "key %s; first start the nodes that are down and run 'hermes-dealer reshare', or "
                "override this with --unsafe",
                roster_names(before, effect->strays, names), review->epoch.threshold, name);
}

static bool review_key(struct review *review, const struct survey_item *key, struct error *err)
{
    struct key_health health = key_health_of(&review->cluster->survey, key, review->change.before,
                                             review->change.up, &review->cluster->records);
    if (health.current == NULL) {
        advise(review,
               "Key %s has no epoch on the reachable nodes, and may need "
               "'hermes-dealer reshare %s --from-key FILE'.",
               key->key.name, key->key.name);
        return true;
    }
    review->epoch = *health.current;
    review->epoch.eligible = health.eligible;
    review->epoch.nodes |= health.confirmed ? 0 : health.expected;
    struct roster origin;
    bool has_origin = records_find_roster(review->cluster, key, health.oldest, &origin);
    struct roster_effect effect = roster_effect_of(&review->change, &review->epoch,
                                                   has_origin ? &origin : NULL, health.holders);
    advise_on_key(review, key->key.name, &effect);
    return review->unsafe || check_safe(review, key->key.name, &effect, err);
}

bool roster_review(struct cluster *cluster, const struct roster *after, bool unsafe,
                   struct buffer *advice, struct error *err)
{
    struct review review = {
        .cluster = cluster,
        .change = {cluster_roster(cluster), after, cluster_up(cluster)},
        .unsafe = unsafe,
        .advice = advice,
    };
    const struct survey_item *key = NULL;
    for (size_t at = 0; (key = survey_next(&cluster->survey, ENTRY_KEY, &at)) != NULL;) {
        if (!review_key(&review, key, err))
            return false;
    }
    return !advice->failed || FAIL_MEMORY(err);
}
