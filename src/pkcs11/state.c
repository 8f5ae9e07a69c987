#include "pkcs11/state.h"

#include "base/table.h"

#include <pthread.h>
#include <stdlib.h>

struct session {
    struct id id; /* the handle, as the table wants it */
    struct token *token;
    CK_FLAGS flags;
    struct task *tasks[PURPOSE_COUNT];
    bool is_borrowed[PURPOSE_COUNT];
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct token_set *installed;
static bool is_inherited;
static struct table sessions;
/* Never reset, so that a stale handle cannot name another key's session. */
static CK_SESSION_HANDLE last_handle;

static void lock(void)
{
    (void)pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    (void)pthread_mutex_unlock(&mutex);
}

/* Big-endian, so that a new session goes to the end of the table. */
static struct id id_of(CK_SESSION_HANDLE handle)
{
    struct id id = {0};
    for (size_t i = sizeof(handle); i-- > 0; handle >>= 8)
        id.bytes[i] = (uint8_t)handle;
    return id;
}

static struct session *find(CK_SESSION_HANDLE handle)
{
    const struct id id = id_of(handle);
    return table_find(&sessions, &id);
}

static void close_session(struct session *session)
{
    struct token_use *use = &session->token->use;
    use->writing_sessions -= (session->flags & CKF_RW_SESSION) != 0;
    if (--use->sessions == 0)
        use->is_logged_in = false;
    table_remove(&sessions, &session->id);
    for (size_t purpose = 0; purpose < PURPOSE_COUNT; purpose++)
        task_free(session->tasks[purpose]);
    free(session);
}

/* NULL stands for every token. */
static void close_sessions(const struct token *token)
{
    for (size_t i = sessions.count; i-- > 0;) {
        struct session *session = sessions.rows[i];
        if (token == NULL || session->token == token)
            close_session(session);
    }
}

struct token_set *state_tokens(void)
{
    lock();
    struct token_set *tokens = installed != NULL ? token_set_retain(installed) : NULL;
    unlock();
    return tokens;
}

bool state_install(struct token_set *tokens)
{
    lock();
    bool is_first = installed == NULL;
    if (is_first) {
        installed = tokens;
        is_inherited = false;
    }
    unlock();
    return is_first;
}

struct token_set *state_uninstall(void)
{
    lock();
    struct token_set *tokens = installed;
    installed = NULL;
    close_sessions(NULL);
    table_free(&sessions);
    unlock();
    return tokens;
}

/* The threads that had borrowed tasks or retained the tokens do not exist here. */
void state_note_fork(void)
{
    is_inherited = true;
    if (installed != NULL)
        installed->references = 1;
    for (size_t i = 0; i < sessions.count; i++) {
        struct session *session = sessions.rows[i];
        for (size_t purpose = 0; purpose < PURPOSE_COUNT; purpose++)
            session->is_borrowed[purpose] = false;
    }
}

bool state_restart_after_fork(void)
{
    lock();
    bool restarts = installed != NULL && is_inherited;
    is_inherited = false;
    if (restarts)
        close_sessions(NULL);
    unlock();
    return restarts;
}

static CK_RV open_session(struct token *token, CK_FLAGS flags, CK_SESSION_HANDLE *handle)
{
    const struct id id = id_of(++last_handle);
    struct session *session = table_find_or_add(&sessions, &id, sizeof(*session));
    if (session == NULL)
        return CKR_HOST_MEMORY;
    session->token = token;
    session->flags = flags;
    token->use.sessions++;
    token->use.writing_sessions += (flags & CKF_RW_SESSION) != 0;
    *handle = last_handle;
    return CKR_OK;
}

CK_RV state_open_session(const struct token_set *tokens, struct token *token, CK_FLAGS flags,
                         CK_SESSION_HANDLE *handle)
{
    lock();
    CK_RV rv =
        tokens == installed ? open_session(token, flags, handle) : CKR_CRYPTOKI_NOT_INITIALIZED;
    unlock();
    return rv;
}

CK_RV state_close_session(CK_SESSION_HANDLE handle)
{
    lock();
    struct session *session = find(handle);
    CK_RV rv = session != NULL ? CKR_OK : CKR_SESSION_HANDLE_INVALID;
    if (session != NULL)
        close_session(session);
    unlock();
    return rv;
}

void state_close_sessions_of(const struct token *token)
{
    lock();
    close_sessions(token);
    unlock();
}

struct token *state_session_token(const struct token_set *tokens, CK_SESSION_HANDLE handle)
{
    lock();
    const struct session *session = tokens == installed ? find(handle) : NULL;
    struct token *token = session != NULL ? session->token : NULL;
    unlock();
    return token;
}

static CK_STATE state_of(const struct session *session)
{
    bool is_logged_in = session->token->use.is_logged_in;
    if ((session->flags & CKF_RW_SESSION) != 0)
        return is_logged_in ? CKS_RW_USER_FUNCTIONS : CKS_RW_PUBLIC_SESSION;
    return is_logged_in ? CKS_RO_USER_FUNCTIONS : CKS_RO_PUBLIC_SESSION;
}

CK_RV state_session_info(CK_SESSION_HANDLE handle, CK_SESSION_INFO *info)
{
    lock();
    const struct session *session = find(handle);
    if (session != NULL)
        *info = (CK_SESSION_INFO){
            .slotID = session->token->slot, .state = state_of(session), .flags = session->flags};
    unlock();
    return session != NULL ? CKR_OK : CKR_SESSION_HANDLE_INVALID;
}

struct token_use state_token_use(const struct token *token)
{
    lock();
    struct token_use use = token->use;
    unlock();
    return use;
}

bool state_set_logged_in(struct token *token, bool is_logged_in)
{
    lock();
    bool was_logged_in = token->use.is_logged_in;
    token->use.is_logged_in = is_logged_in && token->use.sessions > 0;
    unlock();
    return was_logged_in;
}

static CK_RV borrow(struct session *session, enum purpose purpose, bool is_new, struct task **task)
{
    struct task *present = session->tasks[purpose];
    if (session->is_borrowed[purpose] || (is_new && present != NULL))
        return CKR_OPERATION_ACTIVE;
    *task = is_new ? calloc(1, sizeof(**task)) : present;
    if (*task == NULL)
        return is_new ? CKR_HOST_MEMORY : CKR_OPERATION_NOT_INITIALIZED;
    (*task)->purpose = purpose;
    (*task)->token = session->token;
    session->tasks[purpose] = NULL;
    session->is_borrowed[purpose] = true;
    return CKR_OK;
}

CK_RV state_borrow_task(CK_SESSION_HANDLE handle, enum purpose purpose, bool is_new,
                        struct task **task)
{
    lock();
    struct session *session = find(handle);
    CK_RV rv =
        session != NULL ? borrow(session, purpose, is_new, task) : CKR_SESSION_HANDLE_INVALID;
    unlock();
    return rv;
}

void state_return_task(CK_SESSION_HANDLE handle, struct task *task, bool goes_on)
{
    lock();
    struct session *session = find(handle);
    if (session != NULL) {
        session->is_borrowed[task->purpose] = false;
        session->tasks[task->purpose] = goes_on ? task : NULL;
    }
    unlock();
    if (session == NULL || !goes_on)
        task_free(task);
}
