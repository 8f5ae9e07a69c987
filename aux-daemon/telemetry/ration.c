#include "aux-daemon/telemetry/ration.h"

#include <stdio.h>
#include <stdlib.h>

static bool has_room(const struct allowance *allowance, millis paid_until, millis now)
{
    return paid_until <= now + (millis)(allowance->burst - 1) * allowance->interval;
}

static bool pay(const struct allowance *allowance, millis *paid_until, millis now)
{
    if (!has_room(allowance, *paid_until, now))
        return false;
    *paid_until = latest(*paid_until, now) + allowance->interval;
    return true;
}

static bool is_quiet(const struct ration_account *account, millis now)
{
    return account->left_out == 0 && account->paid_until <= now &&
           now >= account->left_out_at + RATION_COUNT_DELAY;
}

static struct ration_account *account_of(struct ration *ration, const struct id *pin)
{
    struct ration_account *account = NULL;
    if (pin != NULL)
        account = ration->accounts.count < RATION_PEERS_MAX
                      ? table_find_or_add(&ration->accounts, pin, sizeof(*account))
                      : table_find(&ration->accounts, pin);
    return account != NULL ? account : &ration->unnamed;
}

struct ration_account *ration_admit(struct ration *ration, const struct ration_line *line,
                                    millis now)
{
    struct ration_account *account = account_of(ration, line->pin);
    if (has_room(&ration->each, account->paid_until, now) &&
        ((is_quiet(account, now) && pay(&ration->all, &ration->first_lines_paid_until, now)) ||
         pay(&ration->all, &ration->further_lines_paid_until, now))) {
        (void)pay(&ration->each, &account->paid_until, now);
        account->shown_at = now;
        return account;
    }
    account->left_out++;
    account->left_out_at = now;
    bool is_named = line->name != NULL && account != &ration->unnamed;
    (void)snprintf(account->name, sizeof(account->name), "%s", is_named ? line->name : "");
    (void)snprintf(account->text, sizeof(account->text), "%s",
                   line->text != NULL ? line->text : "");
    return NULL;
}

/* False if the count is due and has to wait. */
static bool give_count(struct ration *ration, struct ration_account *account,
                       ration_counter *write_count, millis now)
{
    if (account->left_out == 0 || now < account->shown_at + RATION_COUNT_DELAY)
        return true;
    if (!pay(&ration->all, &ration->counts_paid_until, now) || !write_count(account))
        return false;
    account->left_out = 0;
    account->shown_at = now;
    return true;
}

static void forget_quiet_peers(struct table *accounts, millis now)
{
    size_t kept = 0;
    for (size_t i = 0; i < accounts->count; i++) {
        struct ration_account *account = accounts->rows[i];
        if (is_quiet(account, now))
            free(account);
        else
            accounts->rows[kept++] = account;
    }
    accounts->count = kept;
}

/* The peers take turns, so that every count is given however many there are. */
void ration_tick(struct ration *ration, ration_counter *write_count, millis now)
{
    struct table *accounts = &ration->accounts;
    forget_quiet_peers(accounts, now);
    (void)give_count(ration, &ration->unnamed, write_count, now);
    for (size_t n = 0; n < accounts->count; n++, ration->next_to_count++) {
        ration->next_to_count %= accounts->count;
        if (!give_count(ration, accounts->rows[ration->next_to_count], write_count, now))
            return;
    }
}

void ration_end(struct ration *ration, ration_counter *write_count)
{
    if (ration->unnamed.left_out != 0)
        (void)write_count(&ration->unnamed);
    for (size_t i = 0; i < ration->accounts.count; i++) {
        struct ration_account *account = ration->accounts.rows[i];
        if (account->left_out != 0)
            (void)write_count(account);
        free(account);
    }
    table_free(&ration->accounts);
    *ration = (struct ration){.each = ration->each, .all = ration->all};
}
