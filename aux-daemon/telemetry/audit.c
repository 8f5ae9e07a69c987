#include "aux-daemon/telemetry/audit.h"

#include "aux-daemon/log.h"
#include "aux-daemon/telemetry/audit_fields.h"
#include "aux-daemon/telemetry/ration.h"
#include "protocol/token_bucket.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

#define AUDIT_FORMAT 1
#define STRANGERS_LINES_PER_SECOND 2
/* Enough for a roster in which every node has changed. */
#define LINE_MAX_LEN 12288
/* Left free on the log's filesystem, which may be the state directory's too. */
#define RESERVE_MAX ((uint64_t)256 << 20)
#define RESERVE_SHARE_OF_DISK 4
/* Others write to the disk too, so its free space is looked up again after so many bytes. */
#define ROOM_TRUSTED 16384
#define WARNING_PAUSE 60000

static struct {
    pthread_mutex_t lock;
    const char *path;
    const char *node_name;
    int fd;

    bool line_is_cut;
    unsigned long lost;
    uint64_t room; /* bytes that may be written without looking at the disk */
    millis warn_again_at;
    struct token_bucket strangers;
    unsigned long strangers_left_out;
    millis written_at;
    struct ration refusals;
} audit = {
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .fd = -1,
    .refusals = {.each = {.burst = 100, .interval = 1000}, .all = {.burst = 200, .interval = 100}},
};

/* A pipe that nobody empties must lose lines, like a full disk, and not stall the node. */
static int open_file(const char *path)
{
    return open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0600);
}

static off_t size_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
}

/* An earlier run may have met a full disk, and its half line must not spoil the next. */
static bool ends_in_mid_line(const char *path, off_t size)
{
    char last = '\n';
    int fd = size > 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    bool is_cut = pread(fd, &last, 1, size - 1) == 1 && last != '\n';
    (void)close(fd);
    return is_cut;
}

bool audit_open(const char *path, const char *node_name, struct error *err)
{
    audit.fd = open_file(path);
    if (audit.fd < 0)
        return FAIL(err, ERROR_FILE,
                    "cannot open the audit log %s: %s; check its directory and permissions", path,
                    strerror(errno));
    audit.line_is_cut = ends_in_mid_line(path, size_of(audit.fd));
    audit.path = path;
    audit.node_name = node_name;
    json_object_seed(0); /* or the first line would open /dev/urandom */
    return true;
}

void audit_check_reopening(void)
{
    if (audit.path == NULL)
        return;
    int fd = open_file(audit.path);
    if (fd >= 0)
        (void)close(fd);
    else
        log_line(LOG_LEVEL_WARNING,
                 "SIGHUP will not be able to reopen the audit log %s: %s; give the file and its "
                 "directory to user %u, since a node keeps no capabilities",
                 audit.path, strerror(errno), (unsigned)geteuid());
}

void audit_reopen(void)
{
    if (audit.path == NULL)
        return;
    int fd = open_file(audit.path);
    if (fd < 0) {
        log_line(LOG_LEVEL_WARNING,
                 "cannot reopen the audit log %s: %s; still writing to the old file", audit.path,
                 strerror(errno));
        return;
    }
    (void)pthread_mutex_lock(&audit.lock);
    (void)close(audit.fd);
    audit.fd = fd;
    audit.room = 0;
    audit.line_is_cut = audit.line_is_cut && size_of(fd) > 0;
    (void)pthread_mutex_unlock(&audit.lock);
    log_line(LOG_LEVEL_EVENT, "reopened the audit log");
}

/* JSON holds only UTF-8, and a path in an error message need not be. */
static void add_text(json_t *line, const char *name, const char *text)
{
    char ascii[ERROR_TEXT_MAX];
    if (text == NULL)
        return;
    (void)snprintf(ascii, sizeof(ascii), "%s", text);
    for (char *c = ascii; *c != '\0'; c++)
        *c = (char)((unsigned char)*c < 0x80 ? *c : '?');
    (void)json_object_set_new(line, name, json_string(ascii));
}

static void add_number(json_t *line, const char *name, uint64_t number)
{
    if (number != 0)
        (void)json_object_set_new(line, name, json_integer((json_int_t)number));
}

static void add_pin(json_t *line, const struct id *pin)
{
    char hex[ID_HEX_SIZE];
    if (pin == NULL)
        return;
    id_to_hex(pin, hex);
    add_text(line, "pin", hex);
}

static void add_time(json_t *line)
{
    millis date = clock_date();
    time_t seconds = (time_t)(date / 1000);
    struct tm parts = {0};
    char text[48];
    size_t len = strftime(text, sizeof(text), "%FT%T", gmtime_r(&seconds, &parts));
    (void)snprintf(text + len, sizeof(text) - len, ".%03dZ", (int)(date % 1000));
    add_text(line, "time", text);
}

static json_t *begin_line(const char *event)
{
    json_t *line = json_object();
    add_number(line, "format", AUDIT_FORMAT);
    add_time(line);
    add_text(line, "node", audit.node_name);
    add_text(line, "event", event);
    return line;
}

static json_t *describe(const struct node_event *event, const char *address)
{
    static const char *const kinds[EVENT_KIND_COUNT] = {
        [EVENT_USE] = "use",
        [EVENT_REFUSAL] = "refusal",
        [EVENT_ROSTER] = "roster",
        [EVENT_KEY] = "key",
        [EVENT_DELETE] = "delete",
        [EVENT_GRANT] = "grant",
        [EVENT_REVOKE] = "revoke",
        [EVENT_PERMIT] = "permit",
        [EVENT_STAGE] = "stage",
        [EVENT_ADOPT] = "adopt",
        [EVENT_ERASE] = "erase",
        [EVENT_DONATE] = "donate",
        [EVENT_HEAL] = "heal",
        [EVENT_SUSPECT] = "suspect",
        [EVENT_POLICY] = "policy",
        [EVENT_POLICY_FORK] = "policy_fork",
        [EVENT_LINK_ALARM] = "link_alarm",
        [EVENT_BACKUP] = "backup",
    };
    json_t *line = begin_line(kinds[event->kind]);
    add_text(line, "key", event->key);
    add_text(line, "client", event->client);
    add_pin(line, event->pin);
    add_text(line, "operation", event->operation);
    add_text(line, "peer", event->peer);
    add_text(line, "address", address);
    add_number(line, "epoch", event->epoch);
    add_number(line, "generation", event->generation);
    add_text(line, "reason", event->error != NULL ? event->error->text : NULL);
    add_text(line, "detail", event->detail);
    add_text(line, "by", event->by);
    if (event->use != NULL)
        audit_add_use(line, event->peer_pin, event->use);
    if (event->roster != NULL)
        audit_add_roster_changes(line, event->roster_before, event->roster);
    if (event->caught_up)
        (void)json_object_set_new(line, "caught_up", json_true());
    return line;
}

/* Changes are few and matter most, so they may use half of the reserve. */
static bool take_room(size_t len, bool is_change)
{
    struct statfs disk;
    struct stat status;
    if (audit.room < len) {
        audit.room = ROOM_TRUSTED;
        if (fstat(audit.fd, &status) != 0 || !S_ISREG(status.st_mode) ||
            fstatfs(audit.fd, &disk) != 0 || disk.f_blocks == 0)
            return true;
        uint64_t block = (uint64_t)(disk.f_frsize != 0 ? disk.f_frsize : disk.f_bsize);
        uint64_t reserve = disk.f_blocks * block / RESERVE_SHARE_OF_DISK;
        uint64_t unused = disk.f_bavail * block;
        reserve = reserve < RESERVE_MAX ? reserve : RESERVE_MAX;
        if (unused < reserve + ROOM_TRUSTED) {
            audit.room = 0;
            return unused >= (is_change ? reserve / 2 : reserve) + len;
        }
    }
    audit.room -= len;
    return true;
}

/* A nearly full disk may fail on and off, so warnings are spaced out. */
static void warn_of_loss(const char *why)
{
    millis now = clock_monotonic();
    if (audit.lost != 0 || now < audit.warn_again_at)
        return;
    audit.warn_again_at = now + WARNING_PAUSE;
    log_line(LOG_LEVEL_WARNING, "cannot write the audit log %s: %s", audit.path, why);
}

static bool write_text(const char *text, size_t len, bool is_change)
{
    if (!take_room(len, is_change)) {
        warn_of_loss("the rest of its disk is kept for the shares; free some space");
        return false;
    }
    ssize_t written = write(audit.fd, text, len);
    bool ok = written == (ssize_t)len;
    if (!ok)
        warn_of_loss(strerror(written < 0 ? errno : ENOSPC));
    audit.line_is_cut = written > 0 ? !ok : audit.line_is_cut;
    return ok;
}

/* A full disk does not stop signing. The next line that fits says how many were lost. */
static bool append(json_t *line, bool is_change)
{
    char text[LINE_MAX_LEN] = "\n";
    size_t start = audit.line_is_cut;
    add_number(line, "strangers_left_out", audit.strangers_left_out);
    add_number(line, "lines_lost", audit.lost);
    size_t len = json_dumpb(line, text + start, sizeof(text) - 2, JSON_COMPACT | JSON_ENSURE_ASCII);
    if (len == 0 || len > sizeof(text) - 2)
        return false;
    len += start;
    text[len++] = '\n';
    if (!write_text(text, len, is_change))
        return false;
    audit.lost = 0;
    audit.strangers_left_out = 0;
    audit.written_at = clock_monotonic();
    return true;
}

/* False if the refusal is only counted. A known peer's account is for the count on its line. */
static bool admit_refusal(const struct node_event *event, struct ration_account **account)
{
    millis now = clock_monotonic();
    if (event->from_stranger) {
        bool admitted = token_bucket_allows(&audit.strangers, STRANGERS_LINES_PER_SECOND, now);
        audit.strangers_left_out += !admitted;
        return admitted;
    }
    const struct ration_line line = {event->peer_pin, event->peer,
                                     event->error != NULL ? event->error->text : NULL};
    *account = ration_admit(&audit.refusals, &line, now);
    return *account != NULL;
}

void audit_write(const struct node_event *event, const char *address)
{
    if (audit.path == NULL)
        return;
    bool is_refusal = event->kind == EVENT_REFUSAL;
    json_t *line = describe(event, address);
    struct ration_account *account = NULL;
    (void)pthread_mutex_lock(&audit.lock);
    if (!(is_refusal || event->from_stranger) || admit_refusal(event, &account)) {
        add_number(line, "left_out", account != NULL ? account->left_out : 0);
        if (!append(line, !is_refusal && event->kind != EVENT_USE))
            audit.lost++;
        else if (account != NULL)
            account->left_out = 0;
    }
    (void)pthread_mutex_unlock(&audit.lock);
    json_decref(line);
}

/* With an empty account, the line has only the count of the strangers' refusals. */
static bool write_count(const struct ration_account *account)
{
    bool is_named = account->name[0] != '\0';
    json_t *line = begin_line("left_out");
    add_text(line, "peer", is_named ? account->name : NULL);
    add_pin(line, is_named ? &account->pin : NULL);
    add_text(line, "reason", account->text[0] != '\0' ? account->text : NULL);
    add_number(line, "left_out", account->left_out);
    bool ok = append(line, false);
    json_decref(line);
    return ok;
}

static void write_strangers_count(void)
{
    static const struct ration_account nobody;
    if (audit.strangers_left_out != 0)
        (void)write_count(&nobody);
}

void audit_tick(void)
{
    if (audit.path == NULL)
        return;
    millis now = clock_monotonic();
    (void)pthread_mutex_lock(&audit.lock);
    ration_tick(&audit.refusals, write_count, now);
    if (now >= audit.written_at + RATION_COUNT_DELAY)
        write_strangers_count();
    (void)pthread_mutex_unlock(&audit.lock);
}

void audit_close(void)
{
    if (audit.path == NULL)
        return;
    ration_end(&audit.refusals, write_count);
    write_strangers_count();
    (void)close(audit.fd);
    audit.path = NULL;
}
