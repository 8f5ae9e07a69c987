/*
 * Decides which lines that peers cause go into a log, and counts the rest for each peer. A peer has
 * an allowance of its own, and all peers together have three more: for the first line of a peer
 * that was quiet, for further lines, and for counts. So a flood spends nothing that a quiet peer
 * needs. The caller does the locking.
 */
#pragma once

#include "base/clock.h"
#include "base/table.h"
#include "node/keyring.h"
#include "node/roles.h"

/* Every client, node and other role. Any more share one account. */
#define RATION_PEERS_MAX (16384 + 64)
#define RATION_TEXT_SIZE 160
/* A count gets a line of its own once its peer has had no line for this long. */
#define RATION_COUNT_DELAY 2000

struct allowance {
    unsigned burst;
    millis interval;
};

struct ration_account {
    struct id pin; /* zero if the peer is not known */
    millis paid_until;
    millis shown_at;
    millis left_out_at;
    unsigned long left_out;
    char name[PEER_NAME_SIZE]; /* these two are of the last line left out, and may be empty */
    char text[RATION_TEXT_SIZE];
};

/* Set the first two fields and leave the rest zero. */
struct ration {
    struct allowance each;
    struct allowance all;

    struct table accounts;
    struct ration_account unnamed;
    millis first_lines_paid_until;
    millis further_lines_paid_until;
    millis counts_paid_until;
    size_t next_to_count;
};

/* Any field may be NULL. */
struct ration_line {
    const struct id *pin;
    const char *name;
    const char *text;
};

/* Writes a line with the account's count. If that fails, the count is kept. */
typedef bool ration_counter(const struct ration_account *account);

/*
 * NULL if the line is to be left out. Otherwise the line should give the account's `left_out`,
 * which the caller then clears.
 */
struct ration_account *ration_admit(struct ration *ration, const struct ration_line *line,
                                    millis now);
/* Call it every second. It gives the counts that are due, and forgets quiet peers. */
void ration_tick(struct ration *ration, ration_counter *write_count, millis now);
/* Gives every count that is left, and frees the accounts. */
void ration_end(struct ration *ration, ration_counter *write_count);
