#include "combiner/key.h"

#include "combiner/node_health.h"

#include <stdlib.h>

struct held_tickets *key_take_tickets(struct combiner_key *key, unsigned process)
{
    (void)pthread_mutex_lock(&key->lock);
    struct held_tickets *tickets = key->idle_tickets;
    if (tickets != NULL)
        key->idle_tickets = tickets->next;
    (void)pthread_mutex_unlock(&key->lock);
    if (tickets == NULL)
        tickets = calloc(1, sizeof(*tickets));
    if (tickets != NULL && tickets->process != process)
        *tickets = (struct held_tickets){.process = process};
    return tickets;
}

void key_return_tickets(struct combiner_key *key, struct held_tickets *tickets)
{
    (void)pthread_mutex_lock(&key->lock);
    tickets->next = key->idle_tickets;
    key->idle_tickets = tickets;
    (void)pthread_mutex_unlock(&key->lock);
}

void key_free_tickets(struct combiner_key *key)
{
    while (key->idle_tickets != NULL) {
        struct held_tickets *tickets = key->idle_tickets;
        key->idle_tickets = tickets->next;
        free(tickets);
    }
}

node_set key_avoided_nodes(struct combiner_key *key, millis now)
{
    (void)pthread_mutex_lock(&key->lock);
    node_set avoided = now < key->avoided_until ? key->avoided : 0;
    (void)pthread_mutex_unlock(&key->lock);
    return avoided;
}

void key_note_result(struct combiner_key *key, node_set helped, node_set refused, millis now)
{
    (void)pthread_mutex_lock(&key->lock);
    key->avoided &= ~helped;
    if (key->avoided == 0)
        key->backoff = key->avoided_until = 0;
    if (refused != 0 && now >= key->avoided_until) {
        key->avoided = 0;
        key->backoff = backoff_after(key->backoff);
        key->avoided_until = now + key->backoff;
    }
    key->avoided |= refused;
    (void)pthread_mutex_unlock(&key->lock);
}
