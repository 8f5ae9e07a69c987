#include "protocol/backup_message.h"

#include "crypto/key_pieces.h"
#include "crypto/rsa/key.h"
#include "crypto/sealed_box.h"

#include <string.h>

#define SEALED_PIECE_LEN ((size_t)ID_LEN + BOX_OVERHEAD)
/* T-RSA's for the largest key, as a blob. */
#define SHARE_BLOB_MAX (4 + RSA_MAX_BYTES + 32)

_Static_assert(ADMINS_MAX <= MAX_NODES, "admin n - 1 holds piece n");

void put_backup_row(struct buffer *out, const struct backup_row *row)
{
    put_id(out, &row->key_id);
    put_id(out, &row->epoch_id);
    put_u8(out, row->wants_record);
}

void get_backup_row(struct reader *in, struct backup_row *row)
{
    row->key_id = get_id(in);
    row->epoch_id = get_id(in);
    row->wants_record = get_bool(in);
}

void put_backup_reply(struct buffer *out, const struct backup_reply *reply)
{
    put_u16(out, reply->rows_taken);
    put_blob(out, reply->records);
    put_blob(out, reply->answer);
}

void get_backup_reply(struct reader *in, struct backup_reply *reply)
{
    reply->rows_taken = get_u16(in);
    reply->records = get_blob(in);
    reply->answer = get_blob(in);
}

/* An epoch's id is the hash of its record, so this binds the records too. */
static bool put_context(struct buffer *out, const struct policy *policy, unsigned node,
                        struct span epoch_ids)
{
    put_text(out, "hermes backup 1");
    put_id(out, &policy->hash);
    put_u8(out, node);
    put_blob(out, epoch_ids);
    return !out->failed;
}

static bool draw_key(const struct policy_terms *terms, struct id *key, struct buffer *sealed)
{
    struct id pieces[NODE_SLOTS];
    struct id recipient;
    bool ok = key_pieces_draw(terms->quorum, terms->admin_count, key, pieces);
    for (unsigned n = 0; ok && n < terms->admin_count; n++)
        ok = box_public_key_of_pin(&terms->admins[n].pin, &recipient) &&
             box_seal(&recipient, SPAN_OF(pieces[n + 1].bytes), sealed);
    wipe(pieces, sizeof(pieces));
    return ok;
}

bool backup_answer_seal(const struct policy *policy, unsigned node, struct span epoch_ids,
                        struct span shares, struct buffer *out)
{
    struct id key;
    struct buffer pieces = {0};
    struct buffer context = {0};
    struct buffer ciphertext = {0};
    bool ok = draw_key(&policy->terms, &key, &pieces) &&
              put_context(&context, policy, node, epoch_ids) &&
              aead_seal(&key, buffer_span(&context), shares, &ciphertext);
    wipe(&key, sizeof(key));
    buffer_free(&context);
    put_blob(out, epoch_ids);
    put_nested(out, &pieces);
    put_nested(out, &ciphertext);
    return ok && !out->failed;
}

bool backup_answer_decode(struct backup_answer *answer, struct span encoded,
                          const struct policy *policy)
{
    struct reader in = reader_of(encoded);
    answer->epoch_ids = get_blob(&in);
    answer->pieces = get_blob(&in);
    answer->ciphertext = get_blob(&in);
    size_t count = answer->epoch_ids.len / ID_LEN;
    return reader_done(&in) && answer->epoch_ids.len % ID_LEN == 0 && count >= 1 &&
           count <= BACKUP_ROWS_MAX &&
           answer->pieces.len == policy->terms.admin_count * SEALED_PIECE_LEN &&
           answer->ciphertext.len <= count * SHARE_BLOB_MAX + AEAD_OVERHEAD;
}

static bool open_key(const struct backup_answer *answer, const struct policy_terms *terms,
                     const struct backup_openers *openers, struct id *key)
{
    struct id pieces[NODE_SLOTS];
    struct buffer piece = {0};
    node_set opened = 0;
    for (unsigned n = 0; n < terms->admin_count && set_size(opened) < terms->quorum; n++) {
        struct span sealed = {answer->pieces.data + n * SEALED_PIECE_LEN, SEALED_PIECE_LEN};
        if ((openers->admins >> n & 1) != 0 && box_open(&openers->secrets[n], sealed, &piece)) {
            memcpy(pieces[n + 1].bytes, piece.data, ID_LEN);
            opened |= node_bit(n + 1);
        }
        buffer_free(&piece);
    }
    bool ok = key_pieces_join(opened, pieces, key);
    wipe(pieces, sizeof(pieces));
    return ok;
}

bool backup_answer_open(const struct backup_answer *answer, const struct policy *policy,
                        unsigned node, const struct backup_openers *openers, struct buffer *shares)
{
    struct id key;
    struct buffer context = {0};
    bool ok = open_key(answer, &policy->terms, openers, &key) &&
              put_context(&context, policy, node, answer->epoch_ids) &&
              aead_open(&key, buffer_span(&context), answer->ciphertext, shares);
    wipe(&key, sizeof(key));
    buffer_free(&context);
    return ok;
}
