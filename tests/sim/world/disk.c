#include "world/disk.h"

#include "world/sim.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void sim_file_release(struct sim_file *file)
{
    if (file != NULL && --file->references == 0) {
        buffer_free(&file->contents);
        buffer_free(&file->in_clear);
        free(file);
    }
}

static void assign(struct sim_file **place, struct sim_file *file)
{
    struct sim_file *old = *place;
    *place = file;
    if (file != NULL)
        file->references++;
    sim_file_release(old);
}

static struct sim_name *find(struct sim_disk *disk, const char *text)
{
    for (unsigned i = 0; i < disk->count; i++) {
        if (strcmp(disk->names[i].text, text) == 0)
            return &disk->names[i];
    }
    return NULL;
}

static struct sim_name *find_or_add(struct sim_disk *disk, const char *text)
{
    struct sim_name *name = find(disk, text);
    if (name != NULL || disk->count == SIM_NAMES_MAX)
        return name;
    name = &disk->names[disk->count++];
    *name = (struct sim_name){0};
    (void)snprintf(name->text, sizeof(name->text), "%s", text);
    return name;
}

static void settle_names(struct sim_disk *disk, bool may_lose)
{
    for (unsigned i = disk->count; i-- > 0;) {
        struct sim_name *name = &disk->names[i];
        if (may_lose && name->live != name->synced && rng_one_in(2))
            assign(&name->live, name->synced);
        assign(&name->synced, name->live);
        if (name->live == NULL)
            *name = disk->names[--disk->count];
    }
    disk->changed = true;
}

static bool count_down(unsigned *left)
{
    return *left != 0 && --*left == 0;
}

/* 0 if the operation goes ahead. */
static int begin_write(struct sim_disk *disk)
{
    disk->changed = true;
    disk->crashed |= count_down(&disk->crash_in);
    if (disk->crashed)
        return EIO;
    if (!count_down(&disk->fail_in) && !rng_per_mille(disk->failures_per_mille))
        return 0;
    disk->failures++;
    return rng_one_in(2) ? EIO : ENOSPC;
}

static int list_names(void *context, struct buffer *names)
{
    const struct sim_disk *disk = context;
    for (unsigned i = 0; i < disk->count; i++) {
        if (disk->names[i].live != NULL)
            put_bytes(names, disk->names[i].text, strlen(disk->names[i].text) + 1);
    }
    return 0;
}

static int read_file(void *disk, const char *text, size_t limit, struct buffer *contents)
{
    const struct sim_name *name = find(disk, text);
    if (name == NULL || name->live == NULL)
        return ENOENT;
    if (name->live->contents.len > limit)
        return EFBIG;
    put_span(contents, buffer_span(&name->live->contents));
    return 0;
}

/* Like O_TRUNC it reuses a file that has the name. One that fails or is cut short leaves a part. */
static int create_file(void *context, const char *text, struct span contents)
{
    struct sim_disk *disk = context;
    if (disk->crashed)
        return EIO;
    int status = begin_write(disk);
    if (status != 0 && rng_one_in(2))
        return status;
    struct sim_name *name = find_or_add(disk, text);
    if (name == NULL)
        return ENOSPC;
    if (name->live == NULL)
        assign(&name->live, sim_allocate(sizeof(struct sim_file)));
    buffer_truncate(&name->live->contents, 0);
    put_bytes(&name->live->contents, contents.data,
              status == 0 ? contents.len : rng_below(contents.len));
    name->live->examined = false;
    return status;
}

static int rename_file(void *disk, const char *from, const char *to)
{
    int status = begin_write(disk);
    struct sim_name *source = find(disk, from);
    if (status != 0 || source == NULL || source->live == NULL)
        return status != 0 ? status : ENOENT;
    struct sim_name *target = find_or_add(disk, to);
    if (target == NULL)
        return ENOSPC;
    assign(&target->live, source->live);
    assign(&source->live, NULL);
    return 0;
}

static int link_file(void *disk, const char *text, const char *second)
{
    int status = begin_write(disk);
    const struct sim_name *source = find(disk, text);
    if (status != 0 || source == NULL || source->live == NULL)
        return status != 0 ? status : ENOENT;
    struct sim_name *target = find_or_add(disk, second);
    if (target == NULL || target->live != NULL)
        return target == NULL ? ENOSPC : EEXIST;
    assign(&target->live, source->live);
    return 0;
}

static unsigned links_to(const struct sim_disk *disk, const struct sim_file *file)
{
    unsigned count = 0;
    for (unsigned i = 0; i < disk->count; i++)
        count += disk->names[i].live == file;
    return count;
}

static void zero_from(struct sim_file *file, size_t from)
{
    if (from < file->contents.len)
        memset(file->contents.data + from, 0, file->contents.len - from);
    file->examined = false;
}

/*
 * Two writes: the zeros, of which a failure may leave some, and the removal. The zeros reach the
 * disk at once, so a power cut may bring any unsynced name back without its contents.
 */
static int shred_file(void *disk, const char *text, size_t secret_at)
{
    struct sim_name *name = find(disk, text);
    if (name == NULL || name->live == NULL)
        return 0;
    if (((struct sim_disk *)disk)->crashed)
        return EIO;
    if (links_to(disk, name->live) == 1 && name->live->contents.len > secret_at) {
        int status = begin_write(disk);
        zero_from(name->live,
                  status == 0 ? 0 : secret_at + rng_below(name->live->contents.len + 1));
        if (status != 0)
            return status;
    }
    int status = begin_write(disk);
    if (status == 0)
        assign(&name->live, NULL);
    return status;
}

static int sync_names(void *context)
{
    struct sim_disk *disk = context;
    int status = begin_write(disk);
    if (status == 0 && !disk->skips_sync)
        settle_names(disk, false);
    return status;
}

struct disk sim_disk_as_disk(struct sim_disk *disk)
{
    return (struct disk){disk,        "state",    list_names, read_file, create_file,
                         rename_file, shred_file, sync_names, link_file, NULL};
}

void sim_disk_cut_power(struct sim_disk *disk)
{
    settle_names(disk, true);
}

void sim_disk_clear(struct sim_disk *disk)
{
    for (unsigned i = 0; i < disk->count; i++)
        assign(&disk->names[i].live, NULL);
    settle_names(disk, false);
}

void sim_disk_copy(struct sim_disk *to, const struct sim_disk *from)
{
    sim_disk_clear(to);
    for (unsigned i = 0; i < from->count; i++) {
        if (from->names[i].live == NULL)
            continue;
        struct sim_name *name = find_or_add(to, from->names[i].text);
        assign(&name->live, sim_allocate(sizeof(struct sim_file)));
        put_span(&name->live->contents, buffer_span(&from->names[i].live->contents));
    }
    settle_names(to, false);
}

struct span sim_disk_in_clear(const struct sim_disk *disk, struct sim_file *file)
{
    struct error err;
    for (unsigned i = 0; disk->keys != NULL && i < disk->count; i++) {
        const struct sim_name *name = &disk->names[i];
        if (name->live != file && name->synced != file)
            continue;
        buffer_free(&file->in_clear);
        put_span(&file->in_clear, buffer_span(&file->contents));
        if (state_file_unseal(disk->keys, name->text, &file->in_clear, &err))
            return buffer_span(&file->in_clear);
    }
    return buffer_span(&file->contents);
}

bool sim_name_starts_with(const struct sim_name *name, const char *prefix)
{
    return strncmp(name->text, prefix, strlen(prefix)) == 0;
}

unsigned sim_disk_count(const struct sim_disk *disk, const char *prefix)
{
    unsigned count = 0;
    for (unsigned i = 0; i < disk->count; i++)
        count += disk->names[i].live != NULL && sim_name_starts_with(&disk->names[i], prefix);
    return count;
}
