/* The state of every part of a node. It holds only types, so any part may include it. */
#pragma once

#include "crypto/feldman/sharing.h"
#include "crypto/share_ops.h"
#include "node/host.h"
#include "node/keyring.h"
#include "protocol/link_key_message.h"
#include "protocol/roster_notes.h"
#include "protocol/run_message.h"

#define INBOUND_LINKS_MAX 8
/*
 * A proof of address counts from the handshake of the link that carried the cookie, because whoever
 * has read that link's keys could also read a later cookie on it.
 */
#define PROOF_LIFE 10000
/* Only a cookie this young is accepted, so a new proof has the rest of its life to be renewed. */
#define COOKIE_LIFE 5000

enum dial_state {
    DIAL_NONE,
    DIAL_PENDING,
    DIAL_WRONG_KEY, /* open, but it carries nothing except rosters */
    DIAL_OPEN,
};

/* How far one end of a link has got with link keys. Keys of the peer are named by their numbers. */
struct link_proof {
    struct id exporter;
    uint64_t era;                   /* the rest is forgotten when it changes */
    struct link_key_message theirs; /* the last one */
    enum link_verdict their_verdict;
    struct link_key_message sent;
    millis sent_at;
    uint32_t question;
    uint32_t deciding_question; /* the first that was asked while `held_when_asked` was held */
    uint64_t held_when_asked;
    uint64_t checked;         /* the key by which `theirs` was judged */
    uint64_t verified;        /* the last key that the peer has proved here */
    bool has_tried_first_key; /* of `theirs` */
    bool is_refused;
    bool has_stood; /* since the last refusal */
    unsigned renewals;
    millis renewed_at;
};

struct link_store {
    struct link_pair *pairs; /* in secret memory, or NULL */
    uint64_t era;
    uint64_t policy_version; /* from which the era was worked out */
    uint64_t pruned_version; /* the last policy at which the pairs of former peers were erased */
    bool has_changed;        /* since the file was written */
    bool is_awaited;         /* a link waits for one of those changes to be written */
    millis written_at;
    node_set heard; /* they have been seen in this era */
};

struct inbound_link {
    link_id link; /* 0 if the slot is free */
    struct id cookie;
    millis since;
    millis proven_until;    /* 0 until it has echoed our cookie */
    millis secret_heard_at; /* of its last run message, or 0 */
    bool has_hinted;        /* a hint waits for the proof */
    node_set lost_signers;  /* the signers that this hint named */
    struct link_proof proof;
    struct buffer held; /* run messages, as blobs, until it has proved a key that was renewed */
};

struct dialled_link {
    link_id link;    /* 0 if there is none */
    uint64_t serial; /* of its dial */
    millis opened_at;
    millis sent_at;
    struct id cookie;
    bool welcomed; /* the peer has accepted our proof of address */
    struct link_proof proof;
};

struct peer {
    enum dial_state state;
    struct dialled_link current;
    struct dialled_link resting;   /* the one before, kept for polls if it carried no secret */
    struct dialled_link successor; /* to a distant peer, set up while `current` still serves */
    enum dial_state successor_state;
    millis successor_dialled_at;
    millis dialled_at;
    millis greeted_at;
    bool owes_echoes;     /* the link was resting when the latest cookies came */
    struct buffer outbox; /* run messages that the link cannot carry yet: a cargo and a blob */
    bool awaits_renewal;  /* one of them needs the peer to renew its link key */
    millis outbox_since;
    millis used_at; /* when the link was dialled, or last taken for a run */
    bool carried_secrets;
    millis secret_sent_at; /* of the last one */
    bool hint_due;
    node_set lost_signers; /* for the next hint: batches shared with the peer died with these */
    bool known_down;       /* so that an outage is logged once */
    millis redial_at;
    millis round_trip; /* smoothed; 0 until the first handshake */
    bool is_timed;     /* by a poll, which is more exact */
    struct id boot;    /* the one that the proofs are for */
    struct inbound_link inbound[INBOUND_LINKS_MAX];
};

struct mesh {
    struct peer peer[NODE_SLOTS];
    uint64_t dials;
    node_set awaited;       /* by any run, as of the last run_tick */
    node_set unsent;        /* secrets for them were dropped since then, for want of a renewal */
    struct buffer released; /* run messages that were held: the sender's index and a blob */
};

struct accuser {
    struct id pin;
    struct id accused_pin; /* the accusation does not pass to a node's successor */
    millis until;
};

struct suspects {
    millis until[NODE_SLOTS]; /* on this node's own evidence */
    char why[NODE_SLOTS][REASON_SIZE];
    struct accuser accusers[NODE_SLOTS][ACCUSERS_MAX];
};

/* What the polls have shown of the peers. Only gossip.c writes it. */
struct peer_view {
    uint64_t round;
    uint64_t finished_round;
    millis round_started_at;
    node_set waiting;   /* the round ends when these have answered, or are taken to be silent */
    node_set fresh;     /* they have answered in this round: only their reports count */
    node_set reachable; /* they have answered in this round or the one before */
    node_set writable;  /* they last said that they can write their state */
    struct id boot[NODE_SLOTS];
};

struct peer_poll {
    uint64_t position; /* of the last change that the peer has reported in this boot */
    /* On a link that is not proven only the config counts, so it has a cursor of its own. */
    struct cursor config_cursor;
    bool is_config_only;
    uint32_t tag;
    bool awaited;
    uint64_t asked_in_round;
    millis asked_at;
    millis answered_at; /* to the last page */
};

struct gossip {
    millis waiting_since;
    bool has_redialled; /* this round has given its silent peers a second chance */
    node_set silent;    /* they missed a round, so later rounds do not wait for them */
    node_set ever_answered;
    struct peer_poll peer[NODE_SLOTS];
};

/* A part sets these in place of calling one above it. node.c acts on them. */
struct node_signals {
    node_set connected; /* the dialled link is new */
    node_set resumed;   /* a resting link has taken over */
    node_set lost;      /* the dialled link has failed */
    node_set replaced;  /* the roster has changed the peer's pin or address */
    node_set broken;    /* lost, replaced or restarted, which ends all presigning with the peer */
    node_set hinted;    /* their hints named the signers in `lost_signers` */
    node_set lost_signers[NODE_SLOTS];
    bool policy_changed; /* or its manifest is now whole: every entry must be polled again */
    bool wants_poll;     /* start another round as soon as this one ends */
};

#define RUN_SILENCE_MAX 10000
#define ENDED_RUNS_KEPT 1024

struct runs {
    const struct run_protocol *protocols[RUN_KIND_COUNT];
    LIST_HEAD(, run) active;
    struct id ended[ENDED_RUNS_KEPT]; /* a ring, so that a late message does not reopen a run */
    size_t ended_count;
};

/* To one node. The record follows its name, so it outlasts 'node replace'. */
struct donation_tally {
    char recipient[NAME_SIZE];
    uint64_t count;
    millis last_at;
    char last_key[NAME_SIZE];
    millis paid_until[HEAL_OPENER_COUNT];
};

/* The one generation that the admin has asked for. Starts as {0}. */
struct keygen {
    link_id admin_link; /* 0 if there is none */
    millis until;
    struct id key_id;
    struct id terms; /* stands in for the hash of a key entry */
    struct feldman_plan plan;
    bool started;
    struct error failure;
    struct reshare_result result;
};

/*
 * Who blamed whom in failed reshares. The leader cannot tell which of the two is at fault, only
 * that one is. A node that is certainly at fault is recorded as blaming itself.
 */
struct disputes {
    node_set blamed_by[NODE_SLOTS];
};

#define PASS_CALLERS_MAX 64
#define PASS_WINDOW 8

struct pass {
    struct table jobs; /* those not finished, by key id */
    struct {
        link_id link;
        uint32_t tag;
    } callers[PASS_CALLERS_MAX];
    unsigned caller_count;
    struct disputes disputes; /* kept for all keys, so that one cheat causes one failure */
};

struct passes {
    struct pass current;
    struct pass next;
    struct job *running[PASS_WINDOW];
    millis next_own_pass_at;
    millis next_stranded_pass_at;
    uint64_t stranded_round; /* the last poll after which it looked for stranded nodes */
};

/* A request for a ticket that found the stock empty. */
struct waiter {
    TAILQ_ENTRY(waiter) in_line;
    link_id link;
    struct id pin;
    struct message request; /* only its header */
    struct use_request use; /* without its spans */
    millis since;
    millis until;
    uint64_t seen_news;
};

struct ticket_queue {
    TAILQ_HEAD(, waiter) waiters; /* oldest first */
    unsigned count;
};

/* As many links as the admin may have open. */
#define DEAL_LINKS_MAX 64

/* A link that has carried a dealt share. Its keys could decrypt a recording of that share. */
struct deal_link {
    link_id link; /* 0 if the slot is free */
    millis heard_at;
    struct id key_id;
    struct id epoch_id;
};

/* It lives in memory, until its link closes or falls idle. It only keeps admins from racing. */
struct admin_lock {
    link_id holder;
    millis used_at;
};

#define BACKUP_LINKS_MAX 8

/* The links whose backup has its audit line, and how many more lines may follow. */
struct backup_audit {
    struct {
        link_id link;
        millis until;
    } recent[BACKUP_LINKS_MAX];
    millis paid_until[2]; /* for cron, and for the admins */
};

struct node {
    struct node_network network;
    struct node_storage storage;
    struct node_limits limits;
    struct keyring ring;
    unsigned self;
    struct id pin;
    struct id boot;
    unsigned protection;

    millis now;
    millis date_offset; /* Unix time minus `now` */
    millis wake_at;
    bool started;
    millis started_at;
    bool is_catching_up; /* any change in the message in hand is one that the node has missed */

    node_set speakers_of_v2; /* by the last link that this node dialled to each */
    bool write_failed;       /* it stages nothing new until a trial write succeeds */
    millis retry_writes_at;

    struct mesh mesh;
    struct link_store link_store;
    struct peer_view peers;
    struct gossip gossip;
    struct node_signals signals;
    struct admin_lock admin_lock;
    struct deal_link deal_links[DEAL_LINKS_MAX];
    struct backup_audit backup_audit;
    struct roster_notes notes;
    bool has_unsaved_notes;
    millis save_notes_at;
    struct runs runs;
    node_set last_donors; /* of the last heal that worked */
    struct passes passes;
    struct keygen keygen;
    struct ticket_queue ticket_queue;
    struct suspects suspects;
    node_set alarms[ALARM_COUNT];
    millis alarm_quiet_until[ALARM_COUNT][NODE_SLOTS];
    struct donation_tally donations[NODE_SLOTS];
};

/* A request from a peer whose role allows it. */
struct inbound_request {
    link_id link;
    struct id pin;
    struct id exporter;
    bool speaks_v2;
    enum role role;
    unsigned node; /* the sender's index, if it is a node */
    struct message message;
    struct buffer reply; /* starts with the header */
    bool unanswered;     /* the request gets no reply, or gets it later */
};
