/*
 * All that changes: which tokens are loaded, and their sessions. One lock guards it, and is held
 * only inside these functions. Callers are inside the fork gate, so no child inherits it locked.
 */
#pragma once

#include "pkcs11/task.h"
#include "pkcs11/token_set.h"

/* A reference to the tokens, or NULL before C_Initialize. */
struct token_set *state_tokens(void);
/* Takes the reference if it succeeds. */
bool state_install(struct token_set *tokens);
/* Closes every session. Returns the state's reference, or NULL. */
struct token_set *state_uninstall(void);

/* For the child of a fork, before fork returns. */
void state_note_fork(void);
/* True for a child's first C_Initialize, which keeps the tokens and closes the sessions. */
bool state_restart_after_fork(void);

CK_RV state_open_session(const struct token_set *tokens, struct token *token, CK_FLAGS flags,
                         CK_SESSION_HANDLE *handle);
CK_RV state_close_session(CK_SESSION_HANDLE handle);
void state_close_sessions_of(const struct token *token);
/* NULL unless the session is open, with one of these tokens. */
struct token *state_session_token(const struct token_set *tokens, CK_SESSION_HANDLE handle);
CK_RV state_session_info(CK_SESSION_HANDLE handle, CK_SESSION_INFO *info);
struct token_use state_token_use(const struct token *token);
/* Returns what it was before. */
bool state_set_logged_in(struct token *token, bool is_logged_in);

/*
 * A call borrows a task, and works on it without the lock. Meanwhile others get
 * CKR_OPERATION_ACTIVE. `is_new` asks for an empty one where the session has none.
 */
CK_RV state_borrow_task(CK_SESSION_HANDLE handle, enum purpose purpose, bool is_new,
                        struct task **task);
/* Frees it unless it goes on and its session is still open. */
void state_return_task(CK_SESSION_HANDLE handle, struct task *task, bool goes_on);
