/*
 * A state directory in memory. It has the names that a running process sees and the names that were
 * last synced. A power cut settles each name that differs either way, independently.
 */
#pragma once

#include "aux-daemon/store/disk.h"
#include "aux-daemon/store/state_key.h"

#define SIM_NAMES_MAX 160

struct sim_file {
    unsigned references;
    struct buffer contents;
    struct buffer in_clear; /* for sim_disk_in_clear */
    /* The ledger's reading of the contents, forgotten when they change. */
    bool examined;
    struct ledger_epoch *epoch;
};

struct sim_name {
    char text[FILE_NAME_SIZE];
    struct sim_file *live;   /* NULL if it is removed */
    struct sim_file *synced; /* NULL if it was never synced */
};

/* Starts as {0}. */
struct sim_disk {
    struct sim_name names[SIM_NAMES_MAX];
    unsigned count;
    bool changed;                  /* since the ledger last looked */
    const struct state_keys *keys; /* with which the ledger reads sealed files; may be NULL */

    unsigned failures_per_mille; /* of the operations that write */
    unsigned fail_in;            /* the nth next such operation fails; 0 is never */
    unsigned crash_in;           /* the process dies at the nth next one; 0 is never */
    bool crashed;                /* nothing that the process does has any effect */
    bool skips_sync;             /* it only pretends to sync names */
    unsigned failures;
};

/* Drops one reference. Takes NULL. */
void sim_file_release(struct sim_file *file);
struct disk sim_disk_as_disk(struct sim_disk *disk);
void sim_disk_cut_power(struct sim_disk *disk);
/* Replaces `to` with a synced copy of what a process sees on `from`. */
void sim_disk_copy(struct sim_disk *to, const struct sim_disk *from);
void sim_disk_clear(struct sim_disk *disk);
/* The files that a process sees. */
unsigned sim_disk_count(const struct sim_disk *disk, const char *prefix);
/* The contents, unsealed if the disk's keys open them. */
struct span sim_disk_in_clear(const struct sim_disk *disk, struct sim_file *file);
bool sim_name_starts_with(const struct sim_name *name, const char *prefix);
