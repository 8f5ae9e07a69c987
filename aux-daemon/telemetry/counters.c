#include "aux-daemon/telemetry/counters.h"

#include "aux-daemon/telemetry/prometheus_text.h"
#include "base/table.h"
#include "crypto/hash.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LABELS_SIZE 200
/* A client can name any key in a refused request. Past this, new labels get no series. */
#define SERIES_MAX 50000

static const double bounds[] = {0.0001, 0.0005, 0.002, 0.005, 0.02, 0.1, 0.5, 2};

/* The label of each error code. */
static const char *const reasons[] = {
    "none",    "internal",   "malformed",    "version",  "file",    "argument", "unsupported",
    "denied",  "revoked",    "no_share",     "starting", "busy",    "storage",  "unreachable",
    "timeout", "wrong_peer", "wrong_answer", "conflict", "padding", "no_stock", "rate_limit",
};
_Static_assert(COUNT_OF(reasons) == ERROR_CODE_COUNT, "every error code needs a label");

struct series {
    struct id id; /* the hash of the labels */
    char labels[LABELS_SIZE];
    uint64_t uses;
    double seconds;
    uint64_t within[COUNT_OF(bounds)];
    uint64_t errors[ERROR_CODE_COUNT];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table all;
static uint64_t refusals[ERROR_CODE_COUNT];

static struct series *series_of(const struct series *wanted)
{
    struct series *series = all.count < SERIES_MAX
                                ? table_find_or_add(&all, &wanted->id, sizeof(*series))
                                : table_find(&all, &wanted->id);
    if (series != NULL && series->labels[0] == '\0')
        *series = *wanted;
    return series;
}

static void count(struct series *series, const struct node_event *event, double seconds)
{
    if (event->kind == EVENT_REFUSAL) {
        series->errors[event->error->code]++;
        return;
    }
    series->uses++;
    series->seconds += seconds;
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        series->within[i] += seconds <= bounds[i];
}

void counters_note(const struct node_event *event, double seconds)
{
    struct series wanted = {0};
    if (event->kind != EVENT_USE && event->kind != EVENT_REFUSAL)
        return;
    bool is_named =
        event->key != NULL && event->client != NULL && event->operation != NULL &&
        snprintf(wanted.labels, LABELS_SIZE, "key=\"%s\",client=\"%s\",operation=\"%s\"",
                 event->key, event->client, event->operation) > 0 &&
        hash_in_domain("hermes metric labels",
                       (struct span){(uint8_t *)wanted.labels, strlen(wanted.labels)}, &wanted.id);
    (void)pthread_mutex_lock(&lock);
    struct series *series = is_named ? series_of(&wanted) : NULL;
    if (series != NULL)
        count(series, event, seconds);
    if (event->kind == EVENT_REFUSAL)
        refusals[event->error->code]++;
    (void)pthread_mutex_unlock(&lock);
}

static void put_uses(struct buffer *out, const struct series *series)
{
    put_sample(out, "operations_total", (double)series->uses, "%s", series->labels);
}

static void put_latency(struct buffer *out, const struct series *series)
{
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        put_sample(out, "operation_duration_seconds_bucket", (double)series->within[i],
                   "%s,le=\"%g\"", series->labels, bounds[i]);
    put_sample(out, "operation_duration_seconds_bucket", (double)series->uses, "%s,le=\"+Inf\"",
               series->labels);
    put_sample(out, "operation_duration_seconds_sum", series->seconds, "%s", series->labels);
    put_sample(out, "operation_duration_seconds_count", (double)series->uses, "%s", series->labels);
}

static void put_errors(struct buffer *out, const struct series *series)
{
    for (size_t code = 0; code < ERROR_CODE_COUNT; code++) {
        if (series->errors[code] > 0)
            put_sample(out, "operation_errors_total", (double)series->errors[code],
                       "%s,reason=\"%s\"", series->labels, reasons[code]);
    }
}

/* From a copy, so that no worker waits while the text is made. */
void put_counters(struct buffer *out)
{
    static const struct {
        const char *name;
        const char *type;
        const char *help;
        void (*put)(struct buffer *out, const struct series *series);
    } metrics[] = {
        {"operations_total", "counter", "Uses of a share or a presignature.", put_uses},
        {"operation_duration_seconds", "histogram", "From a request's arrival to its answer.",
         put_latency},
        {"operation_errors_total", "counter", "Refused requests of known clients.", put_errors},
    };
    struct buffer copies = {0};
    uint64_t refused[ERROR_CODE_COUNT];
    (void)pthread_mutex_lock(&lock);
    for (size_t i = 0; i < all.count; i++)
        put_bytes(&copies, all.rows[i], sizeof(struct series));
    memcpy(refused, refusals, sizeof(refused));
    (void)pthread_mutex_unlock(&lock);

    for (size_t metric = 0; metric < COUNT_OF(metrics); metric++) {
        put_metric_heading(out, metrics[metric].name, metrics[metric].type, metrics[metric].help);
        for (size_t at = 0; at < copies.len; at += sizeof(struct series))
            metrics[metric].put(out, (const void *)(copies.data + at));
    }
    put_metric_heading(out, "refusals_total", "counter",
                       "Refused requests and links, of any peer.");
    for (size_t code = ERROR_INTERNAL; code < ERROR_CODE_COUNT; code++)
        put_sample(out, "refusals_total", (double)refused[code], "reason=\"%s\"", reasons[code]);
    out->failed |= copies.failed;
    buffer_free(&copies);
}

void counters_free(void)
{
    for (size_t i = 0; i < all.count; i++)
        free(all.rows[i]);
    table_free(&all);
}
