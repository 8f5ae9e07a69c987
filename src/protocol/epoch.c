#include "protocol/epoch.h"

int epoch_compare(const struct epoch *a, const struct epoch *b)
{
    if (a->key_generation != b->key_generation)
        return a->key_generation < b->key_generation ? -1 : 1;
    if (a->roster_generation != b->roster_generation)
        return a->roster_generation < b->roster_generation ? -1 : 1;
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    return id_compare_var(&a->id, &b->id);
}

bool epoch_equal(const struct epoch *a, const struct epoch *b)
{
    return epoch_compare(a, b) == 0 && a->scheme == b->scheme && a->threshold == b->threshold &&
           a->eligible == b->eligible && a->nodes == b->nodes;
}

void put_epoch(struct buffer *out, const struct epoch *epoch)
{
    put_id(out, &epoch->id);
    put_u64(out, epoch->key_generation);
    put_u64(out, epoch->roster_generation);
    put_u64(out, epoch->number);
    put_u8(out, epoch->scheme->mode);
    put_u8(out, epoch->threshold);
    put_u16(out, epoch->eligible);
    put_u16(out, epoch->nodes);
}

void get_epoch(struct reader *in, struct epoch *epoch)
{
    epoch->id = get_id(in);
    epoch->key_generation = get_u64(in);
    epoch->roster_generation = get_u64(in);
    epoch->number = get_u64(in);
    epoch->scheme = scheme_of((enum mode)get_u8(in));
    epoch->threshold = get_u8(in);
    epoch->eligible = get_u16(in);
    epoch->nodes = get_u16(in);
    reader_require(in, epoch->scheme != NULL && epoch->threshold >= 2 &&
                           epoch->threshold <= set_size(epoch->nodes));
}
