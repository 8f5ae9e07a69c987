#include "node/epochs/reshare_leader.h"

#include "node/epochs/reshare_plan.h"
#include "node/peers/mesh.h"
#include "node/runs/reshare.h"
#include "node/staging.h"
#include "protocol/admin_message.h"

#include <stdlib.h>

#define ATTEMPTS_MAX 3
#define CATCH_UP_PATIENCE 2000
#define OWN_PASS_PERIOD 10000
/* In powers modulo 2048 bits. More work at once would make the polls time out. */
#define WINDOW_COST_MAX 256

struct job {
    struct id key_id;
    uint64_t callers; /* a bit for each of the pass's callers */
    unsigned attempts;
    uint64_t needed_round; /* it plans only on a poll made after it was asked for, or failed */
    millis deadline;       /* to stop waiting: for stragglers, or once running, for adoption */
    bool running;
    struct epoch first_parent;
    struct id run_id;
    node_set members;
    node_set gave_up; /* in the last attempt, by their own word */
    struct disputes hearsay;
    bool is_disputed; /* it gets one more attempt, since finding the cheat may take two */
    size_t cost;
    bool is_for_stranded; /* nobody asked for it, so it ends if no node is stranded after all */
};

bool pass_serve(struct node *node, struct inbound_request *call, struct error *err)
{
    struct pass *pass = &node->passes.next;
    struct reader *in = &call->message.body;
    if (in->rest.len == 0 || in->rest.len % ID_LEN != 0 || in->rest.len / ID_LEN > PASS_KEYS_MAX)
        return FAIL(err, ERROR_MALFORMED, "a reshare names 1 to %d keys", PASS_KEYS_MAX);
    if (node->write_failed)
        return FAIL(err, ERROR_STORAGE, "it cannot write its state directory");
    if (pass->caller_count == PASS_CALLERS_MAX || pass->jobs.count > PASS_KEYS_MAX)
        return FAIL(err, ERROR_BUSY, "too many reshares are waiting");

    unsigned caller = pass->caller_count++;
    pass->callers[caller].link = call->link;
    pass->callers[caller].tag = call->message.tag;
    while (reader_has_more(in)) {
        struct id key_id = get_id(in);
        struct job *job = table_find_or_add(&pass->jobs, &key_id, sizeof(*job));
        if (job == NULL)
            return FAIL_MEMORY(err);
        job->callers |= UINT64_C(1) << caller;
    }
    call->unanswered = true;
    return true;
}

static void leave_window(struct passes *passes, struct job *job)
{
    job->running = false;
    for (size_t i = 0; i < PASS_WINDOW; i++) {
        if (passes->running[i] == job)
            passes->running[i] = NULL;
    }
}

/* `why` is NULL on success. */
static void finish(struct node *node, struct job *job, const struct error *why)
{
    struct reshare_reply outcome = {.key_id = job->key_id};
    struct pass *pass = &node->passes.current;
    const struct node_key *key = keyring_key(&node->ring, &job->key_id);
    if (why != NULL)
        outcome.why = *why;
    else
        outcome.epoch = key->adopted->epoch;
    if (why != NULL && key != NULL)
        node_log(node, LOG_LEVEL_REFUSAL, "key %s: not reshared: %s", key->entry.name, why->text);
    for (unsigned i = 0; i < pass->caller_count; i++) {
        if ((job->callers >> i & 1) == 0)
            continue;
        struct buffer reply = {0};
        put_reply_header(&reply,
                         &(struct message){.type = MESSAGE_RESHARE, .tag = pass->callers[i].tag});
        put_reshare_reply(&reply, &outcome);
        node_send(node, pass->callers[i].link, &reply);
    }
    leave_window(&node->passes, job);
    table_remove(&pass->jobs, &job->key_id);
    free(job);
    node_wake_now(node);
}

/* Time for a poll, a heal on new links, and a poll that shows it. */
static millis catch_up_patience(const struct node *node)
{
    return mesh_patience(node, CATCH_UP_PATIENCE, 12);
}

/* Longer than a member takes to time out and say so. */
static millis run_patience(const struct node *node)
{
    return mesh_silence_max(node) + mesh_patience(node, CATCH_UP_PATIENCE, 4);
}

/* Has every node poll and heal, and gives them a moment for it. */
static void await_fresh_poll(struct node *node, struct job *job)
{
    job->needed_round = node->peers.round + 1;
    job->deadline = node->now + catch_up_patience(node);
    mesh_hint(node);
    node_poll_soon(node);
}

/* An overlapping leader's epoch counts too. */
static bool has_succeeded(const struct node_key *key, const struct job *job)
{
    return job->attempts > 0 && key != NULL && key->adopted != NULL &&
           epoch_compare(&key->adopted->epoch, &job->first_parent) > 0;
}

static void fail_attempt(struct node *node, struct job *job, const struct error *why)
{
    leave_window(&node->passes, job);
    if (has_succeeded(keyring_key(&node->ring, &job->key_id), job))
        finish(node, job, NULL);
    else if (job->attempts < ATTEMPTS_MAX + (unsigned)job->is_disputed && !node->write_failed)
        await_fresh_poll(node, job);
    else
        finish(node, job, why);
}

static void note_blame(struct node *node, const struct descriptor *descriptor,
                       const struct id *run_id, struct blame blame)
{
    struct pass *pass = &node->passes.current;
    struct job *job = table_find(&pass->jobs, &descriptor->key_id);
    node_set blamed = blame.blamed & descriptor->members;
    if (job == NULL || !id_equal(&job->run_id, run_id))
        return;
    job->is_disputed |= blamed != 0 || job->attempts > 1;
    if (blame.is_hearsay && blamed != 0) {
        job->hearsay.blamed_by[blame.witness] |= blamed;
        return;
    }
    job->gave_up |= node_bit(blame.witness);
    if (blame.witness == node->self) {
        FOR_EACH_NODE (i, blamed)
            pass->disputes.blamed_by[i] |= node_bit(i);
    } else if (blamed != 0) {
        pass->disputes.blamed_by[blame.witness] |= blamed;
    } else if (job->attempts > 1) {
        /* Not the first time, since an honest member gives up too if its config is behind. */
        pass->disputes.blamed_by[blame.witness] |= node_bit(blame.witness);
    }
}

/* A report that a member gave up counts against it only if it did not tell the leader itself. */
static void weigh_hearsay(struct pass *pass, struct job *job)
{
    FOR_EACH_NODE (i, ALL_NODES)
        pass->disputes.blamed_by[i] |= job->hearsay.blamed_by[i] & ~job->gave_up;
    job->hearsay = (struct disputes){0};
    job->gave_up = 0;
}

static void run_failed(struct node *node, const struct descriptor *descriptor,
                       const struct id *run_id, const struct error *why)
{
    struct job *job = table_find(&node->passes.current.jobs, &descriptor->key_id);
    if (job != NULL && job->running && id_equal(&job->run_id, run_id))
        fail_attempt(node, job, why);
}

const struct run_protocol reshare_protocol = {
    .name = "reshare",
    .payload_max = SHARING_PAYLOAD_MAX,
    .begin = reshare_begin,
    .senders = reshare_senders,
    .step = reshare_step,
    .blame = note_blame,
    .failed = run_failed,
};

static void watch(struct node *node, struct job *job)
{
    struct error why;
    const struct node_key *key = keyring_key(&node->ring, &job->key_id);
    FOR_EACH_NODE (i, job->members & ~node_bit(node->self)) {
        if (!mesh_has_link(node, i))
            job->deadline =
                earliest(job->deadline, node->now + mesh_patience(node, CATCH_UP_PATIENCE, 4));
    }
    if (has_succeeded(key, job)) {
        finish(node, job, NULL);
    } else if (node->write_failed) {
        /* It cannot adopt, so it would never see a run succeed. The caller asks another node. */
        error_set(&why, ERROR_STORAGE, "node %s cannot write its state directory; check its disk",
                  node_name(node, node->self));
        fail_attempt(node, job, &why);
    } else if (key == NULL || node_is_due(node, job->deadline)) {
        error_set(&why, ERROR_TIMEOUT, "too few members staged the new epoch; see the nodes' logs");
        fail_attempt(node, job, &why);
    }
}

static struct job **free_slot(struct passes *passes)
{
    struct job **slot = NULL;
    size_t cost = 0;
    for (size_t i = 0; i < PASS_WINDOW; i++) {
        if (passes->running[i] == NULL)
            slot = &passes->running[i];
        else
            cost += passes->running[i]->cost;
    }
    return cost < WINDOW_COST_MAX ? slot : NULL;
}

/* Whoever is left out stays in the roster, and heals afterwards like any node that was away. */
static node_set members_without_cheats(struct node *node, const struct node_key *key,
                                       const struct reshare_plan *choice)
{
    char names[NAME_LIST_SIZE];
    unsigned quorum = reshare_quorum(&choice->parent->epoch, &node->ring.roster);
    if (set_size(choice->members) <= quorum)
        return choice->members;
    node_set left_out = disputes_cover(&node->passes.current.disputes, choice->members,
                                       set_size(choice->members) - quorum);
    if (left_out != 0)
        node_log(node, LOG_LEVEL_REFUSAL,
                 "key %s: resharing without %s, after a run failed with it", key->entry.name,
                 roster_names(&node->ring.roster, left_out, names));
    return choice->members & ~left_out;
}

static void launch(struct node *node, struct node_key *key, struct job *job,
                   const struct reshare_plan *choice, struct job **slot)
{
    struct error why;
    weigh_hearsay(&node->passes.current, job);
    struct descriptor descriptor = {.kind = RUN_RESHARE,
                                    .epoch_id = choice->parent->epoch.id,
                                    .members = members_without_cheats(node, key, choice),
                                    .number = choice->number};
    char names[NAME_LIST_SIZE];
    if (choice->stranded != 0)
        node_log(node, LOG_LEVEL_WARNING,
                 "key %s: too few nodes hold the later epoch of %s; resharing past it",
                 key->entry.name, roster_names(&node->ring.roster, choice->stranded, names));
    if (job->attempts++ == 0)
        job->first_parent = choice->parent->epoch;
    job->members = descriptor.members;
    struct sharing sharing = record_sharing(choice->parent);
    job->cost = sharing_reshare_cost(choice->parent->epoch.scheme, &sharing);
    job->deadline = node->now + run_patience(node);
    job->running = true;
    *slot = job;
    if (!run_launch(node, key, &descriptor, &job->run_id, &why))
        fail_attempt(node, job, &why);
}

static void plan(struct node *node, struct job *job, struct job **slot)
{
    struct error why;
    struct node_key *key = keyring_key(&node->ring, &job->key_id);
    if (key == NULL) {
        error_set(&why, ERROR_REVOKED, "the key is unknown or has been deleted");
        finish(node, job, &why);
        return;
    }
    if (has_succeeded(key, job)) {
        finish(node, job, NULL);
        return;
    }
    /* A liar that looks stranded to the leader alone must not spoil more than one attempt. */
    struct reshare_plan choice =
        reshare_plan_choose(node, key, job->attempts > 0 && job->callers != 0);
    if (job->is_for_stranded && job->callers == 0 && choice.stranded == 0) {
        table_remove(&node->passes.current.jobs, &job->key_id);
        free(job);
        node_wake_now(node);
        return;
    }
    if (choice.may_improve && !node_is_due(node, job->deadline))
        return;
    if (choice.parent != NULL) {
        launch(node, key, job, &choice, slot);
    } else {
        reshare_plan_explain(node, key, &why);
        finish(node, job, &why);
    }
}

/* Until a reshare, a node that left the roster still holds a share of the current epoch. */
static void queue_keys_with_old_roster(struct node *node)
{
    struct passes *passes = &node->passes;
    if (!node_is_due(node, passes->next_own_pass_at))
        return;
    passes->next_own_pass_at = node->now + OWN_PASS_PERIOD;
    /* The lowest node that is able to lead does it. */
    node_set able = node->peers.reachable & node->peers.writable;
    if ((able & (node_bit(node->self) - 1)) != 0 || !node->ring.ready || node->write_failed)
        return;
    FOR_EACH_KEY (key, &node->ring) {
        if (key->adopted != NULL &&
            key->adopted->epoch.roster_generation < node->ring.roster.generation &&
            table_find(&passes->current.jobs, &key->entry.id) == NULL)
            (void)table_find_or_add(&passes->next.jobs, &key->entry.id, sizeof(struct job));
    }
}

/* It looks after each poll, so that a revived epoch is soon left behind. */
static void queue_keys_with_stranded_nodes(struct node *node)
{
    struct passes *passes = &node->passes;
    if (passes->stranded_round == node->peers.finished_round || passes->current.jobs.count > 0 ||
        node->now < passes->next_stranded_pass_at || !node->ring.ready)
        return;
    passes->stranded_round = node->peers.finished_round;
    const struct node_key *key = NULL;
    TAILQ_FOREACH (key, &node->ring.unsettled, unsettled) {
        if (!reshare_plan_is_owed(node, key) ||
            table_find(&passes->next.jobs, &key->entry.id) != NULL)
            continue;
        struct job *job = table_find_or_add(&passes->next.jobs, &key->entry.id, sizeof(*job));
        if (job != NULL)
            job->is_for_stranded = true;
        passes->next_stranded_pass_at = node->now + OWN_PASS_PERIOD;
    }
}

static void start_next_pass(struct node *node)
{
    struct passes *passes = &node->passes;
    table_free(&passes->current.jobs);
    passes->current = passes->next;
    passes->next = (struct pass){0};
    for (size_t i = 0; i < passes->current.jobs.count; i++)
        await_fresh_poll(node, passes->current.jobs.rows[i]);
}

void pass_tick(struct node *node)
{
    struct passes *passes = &node->passes;
    const struct table *jobs = &passes->current.jobs;
    queue_keys_with_old_roster(node);
    queue_keys_with_stranded_nodes(node);
    if (jobs->count == 0 && passes->next.jobs.count > 0)
        start_next_pass(node);
    for (size_t i = 0; i < PASS_WINDOW; i++) {
        if (passes->running[i] != NULL)
            watch(node, passes->running[i]);
    }
    /* From the end, because a job that finishes leaves the table. */
    struct job **slot = NULL;
    for (size_t i = jobs->count; i-- > 0 && (slot = free_slot(passes)) != NULL;) {
        struct job *job = jobs->rows[i];
        if (!job->running && node->peers.finished_round >= job->needed_round)
            plan(node, job, slot);
    }
}

static void pass_free(struct pass *pass)
{
    for (size_t i = 0; i < pass->jobs.count; i++)
        free(pass->jobs.rows[i]);
    table_free(&pass->jobs);
}

void passes_free(struct passes *passes)
{
    pass_free(&passes->current);
    pass_free(&passes->next);
}
