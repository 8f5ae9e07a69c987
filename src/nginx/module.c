/* ngx_hermes_module: lets a worker go on serving while hermes.so waits for the nodes. */
#include "nginx/contexts.h"
#include "nginx/events.h"

static ngx_int_t init_module(ngx_cycle_t *cycle)
{
    return contexts_hook(cycle) ? NGX_OK : NGX_ERROR;
}

static ngx_int_t init_process(ngx_cycle_t *cycle)
{
    if (!(ngx_event_flags & NGX_USE_EPOLL_EVENT))
        ngx_log_error(NGX_LOG_WARN, cycle->log, 0,
                      "hermes: the event method is not epoll, so the worker waits for signatures");
    return NGX_OK;
}

static void exit_process(ngx_cycle_t *cycle)
{
    (void)cycle;
    events_forget_all();
}

static ngx_core_module_t context = {.name = ngx_string("hermes")};

ngx_module_t ngx_hermes_module = {
    NGX_MODULE_V1,
    .ctx = &context,
    .type = NGX_CORE_MODULE,
    .init_module = init_module,
    .init_process = init_process,
    .exit_process = exit_process,
};

/* nginx's own build writes these lists itself. */
#ifdef HERMES_LIST_MODULES
ngx_module_t *ngx_modules[] = {&ngx_hermes_module, NULL};
char *ngx_module_names[] = {"ngx_hermes_module", NULL};
#endif
