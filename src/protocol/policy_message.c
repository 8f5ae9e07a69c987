#include "protocol/policy_message.h"

#include "config/entry.h"
#include "crypto/hash.h"

#define NOTICE_KIND 0

static void put_head(struct buffer *out, const struct chain *own)
{
    put_u64(out, chain_version(own));
    put_id(out, chain_hash(own));
}

static void get_head(struct reader *in, struct policy_head *head)
{
    head->version = get_u64(in);
    head->hash = get_id(in);
}

void put_policy_exchange(struct buffer *out, const struct chain *own, uint64_t theirs,
                         struct span roster)
{
    const struct policy *next = chain_policy(own, theirs + 1);
    put_head(out, own);
    put_blob(out, next != NULL ? next->encoded : NO_BYTES);
    put_blob(out, roster);
}

void get_policy_exchange(struct reader *in, struct policy_exchange *exchange)
{
    get_head(in, &exchange->head);
    exchange->policy = get_blob(in);
    exchange->roster = get_blob(in);
}

void put_policy_notice(struct buffer *out, const struct chain *own)
{
    struct buffer notice = {0};
    put_u8(&notice, ENTRY_FORMAT_POLICY);
    put_u8(&notice, NOTICE_KIND);
    put_head(&notice, own);
    put_nested(out, &notice);
    put_blob(out, NO_BYTES);
}

bool policy_notice_decode(struct span entry, struct policy_head *head)
{
    struct reader in = reader_of(entry);
    reader_require(&in, get_u8(&in) == ENTRY_FORMAT_POLICY && get_u8(&in) == NOTICE_KIND);
    get_head(&in, head);
    return reader_done(&in);
}

bool quorum_hash(const struct id *policy, const struct id *exporter, const struct id *tester,
                 struct id *hash)
{
    const struct id parts[] = {*policy, *exporter, *tester};
    return hash_in_domain("hermes quorum link", (struct span){(const void *)parts, sizeof(parts)},
                          hash);
}

void put_proposal(struct buffer *out, const struct policy *policy, struct span signatures)
{
    struct buffer terms = {0};
    put_unsigned_policy(&terms, policy);
    put_nested(out, &terms);
    put_blob(out, signatures);
}
