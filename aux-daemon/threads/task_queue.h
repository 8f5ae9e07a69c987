/* The tasks that the daemon's threads pass to each other, and the queues that carry them. */
#pragma once

#include "crypto/rsa/partial.h"
#include "link/endpoints.h"
#include "node/node.h"

enum task_kind {
    /* From the network thread. */
    TASK_MESSAGE, /* `bytes` came from `peer` */
    TASK_OPENED,
    TASK_CLOSED, /* `text` is why */
    /* From a worker to the protocol thread. */
    TASK_WAKE,
    /* To the protocol thread, and back with the metrics in `bytes`. */
    TASK_SCRAPE,
    /* To the network thread. */
    TASK_HANDLED,  /* a message is done with; `bytes` may be the reply */
    TASK_DEFERRED, /* a worker gives a message back, for the protocol thread */
    TASK_SEND,
    TASK_CLOSE,
    TASK_FAVOUR,
    TASK_DIAL,     /* `text` is the address */
    TASK_RESOLVED, /* `endpoints`, or none and `text` is why */
};

struct task {
    STAILQ_ENTRY(task) in_queue;
    enum task_kind kind;
    struct fair_queue *came_through;
    bool is_quick; /* a request whose signer says so */
    link_id link;
    struct link_peer peer;
    double received_at;
    struct buffer bytes;
    struct endpoints endpoints;
    char text[ADDRESS_SIZE];
};

STAILQ_HEAD(task_list, task);

struct queue {
    pthread_mutex_t lock;
    pthread_cond_t filled;
    struct task_list tasks;
    int signal_fd;      /* an eventfd that is written to when the queue stops being empty, or -1 */
    unsigned idle;      /* threads that wait for tasks */
    unsigned woken;     /* those of them that have been signalled */
    unsigned attentive; /* see struct queue_server */
    struct batch_size lanes; /* how many slow tasks a thread can compute at once */
    millis gathers_until;    /* see queue_gather; 0 once it has passed */
    unsigned gathering;      /* the idle threads that will wake at that time */
    bool owes_signal;
    bool closed;
};

/* Never NULL: the daemon's state is on disk, so it stops rather than lose an event in silence. */
struct task *task_new(enum task_kind kind, link_id link);
void task_free(struct task *task);
/* NULL if the list is empty. */
struct task *task_list_pop(struct task_list *list);
/* Frees the tasks of this link, or all if it is 0. Returns how many. */
unsigned task_list_drop(struct task_list *list, link_id link);

void queue_init(struct queue *queue, int signal_fd);
/* Wakes nobody, so that a burst of tasks costs one queue_signal, which must follow it. */
void queue_add(struct queue *queue, struct task *task);
void queue_add_all(struct queue *queue, struct task_list *tasks);
void queue_signal(struct queue *queue);
/* Both at once. */
void queue_push(struct queue *queue, struct task *task);

/*
 * One of several threads that serve a queue. Waking a thread costs more than a quick task. So while
 * one is attentive no other is woken, and its results are signalled only when it stops being so.
 */
struct queue_server {
    struct queue *tasks;
    struct queue *results; /* it adds to this without a signal */
    bool is_attentive;     /* it has taken tasks, and will be back for more in a moment */
};

/*
 * Waits for a task, and takes up to `most` but leaves one per idle thread. If the rest are enough
 * for the lanes, it fills those instead. False once closed.
 */
bool queue_pop_batch(struct queue_server *server, struct task_list *into, unsigned most);
/* Until then, slow tasks wait for enough others to fill the lanes, or for a quick one. */
void queue_gather(struct queue *queue, millis until);
/* Call it before slow work. */
void queue_turn_away(struct queue_server *server);

/* Waits until there are tasks or the time comes, and moves all of them. False once closed. */
bool queue_drain(struct queue *queue, struct task_list *into, millis until);
/* Frees the tasks of this link that no thread has taken yet. */
void queue_cancel(struct queue *queue, link_id link);
void queue_close(struct queue *queue);
void queue_destroy(struct queue *queue);
