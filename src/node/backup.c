#include "node/backup.h"

#include "protocol/backup_message.h"

#include <inttypes.h>

/* A link that asks for longer than this gets another line. */
#define AUDIT_PERIOD 60000
#define LINES_BURST 30
#define LINE_INTERVAL 10000

struct page {
    unsigned rows_taken;
    struct buffer records;
    struct buffer epoch_ids;
    struct buffer shares;
};

static bool check_policy(const struct keyring *ring, const struct id *expected, struct error *err)
{
    const struct chain *chain = &ring->chain;
    /* That policy may retire the admins who could open the answer. */
    if (ring->news.unsaved != NULL)
        return FAIL(err, ERROR_STORAGE, "this node cannot store a newer policy that it has seen");
    if (chain->newest == NULL || !chain->newest->terms.backups)
        return FAIL(err, ERROR_DENIED,
                    "backups are off; turn them on with 'hermes-dealer policy set --backups on'");
    return id_equal(expected, chain_hash(chain)) ||
           FAIL(err, ERROR_CONFLICT, "this node's newest policy, %" PRIu64 ", is not the caller's",
                chain_version(chain));
}

/* No share leaves without a line, so a caller who has had too many lines is refused. */
static bool audit(struct node *node, const struct inbound_request *call, struct error *err)
{
    struct backup_audit *state = &node->backup_audit;
    size_t oldest = 0;
    for (size_t i = 0; i < BACKUP_LINKS_MAX; i++) {
        if (state->recent[i].link == call->link && node->now < state->recent[i].until)
            return true;
        oldest = state->recent[i].until < state->recent[oldest].until ? i : oldest;
    }
    const char *admin = chain_admin_name(&node->ring.chain, &call->pin);
    millis *paid_until = &state->paid_until[admin != NULL];
    if (*paid_until - node->now > (millis)(LINES_BURST - 1) * LINE_INTERVAL)
        return FAIL(err, ERROR_BUSY, "too many backups; one is allowed every %d s",
                    LINE_INTERVAL / 1000);
    *paid_until = latest(*paid_until, node->now) + LINE_INTERVAL;
    state->recent[oldest].link = call->link;
    state->recent[oldest].until = node->now + AUDIT_PERIOD;
    keyring_report(&node->ring,
                   &(struct node_event){EVENT_BACKUP, .by = admin != NULL ? admin : "cron",
                                        .generation = chain_version(&node->ring.chain)});
    return true;
}

static void take_row(const struct node *node, const struct backup_row *row, struct page *page)
{
    const struct node_key *key = keyring_key(&node->ring, &row->key_id);
    const struct held_share *held = key != NULL ? key_held_share(key, &row->epoch_id) : NULL;
    page->rows_taken++;
    if (held == NULL || !key_may_use(key, &held->record->epoch))
        return;
    struct buffer share = {0};
    put_idle_secret(&share, &held->share);
    put_nested(&page->shares, &share);
    put_id(&page->epoch_ids, &row->epoch_id);
    if (row->wants_record)
        put_blob(&page->records, buffer_span(&held->record->encoded));
}

static bool put_page(const struct node *node, const struct page *page, struct buffer *reply)
{
    struct buffer answer = {0};
    bool ok = !page->records.failed && !page->epoch_ids.failed && !page->shares.failed &&
              (page->epoch_ids.len == 0 || backup_answer_seal(node->ring.chain.newest, node->self,
                                                              buffer_span(&page->epoch_ids),
                                                              buffer_span(&page->shares), &answer));
    put_backup_reply(reply, &(struct backup_reply){page->rows_taken, buffer_span(&page->records),
                                                   buffer_span(&answer)});
    buffer_free(&answer);
    return ok && !reply->failed;
}

bool backup_serve(struct node *node, struct inbound_request *call, struct error *err)
{
    struct reader *in = &call->message.body;
    struct backup_row rows[BACKUP_ROWS_MAX];
    size_t count = 0;
    struct id policy = get_id(in);
    do
        get_backup_row(in, &rows[count++]);
    while (count < BACKUP_ROWS_MAX && reader_has_more(in));
    if (!message_done(&call->message, err) || !check_policy(&node->ring, &policy, err) ||
        !audit(node, call, err))
        return false;

    struct page page = {0};
    while (page.rows_taken < count && page.records.len + page.shares.len < BACKUP_PAGE_SIZE)
        take_row(node, &rows[page.rows_taken], &page);
    bool ok = put_page(node, &page, &call->reply);
    buffer_free(&page.records);
    buffer_free(&page.epoch_ids);
    buffer_free(&page.shares);
    return ok || FAIL(err, ERROR_BUSY, "this node is short of memory for the backup");
}
