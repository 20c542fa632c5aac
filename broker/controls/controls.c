#include "broker/controls/controls.h"

#include "broker/controls/internal.h"

struct controls *controls_open(struct topic_host *host)
{
    struct controls *controls = allocate(sizeof(*controls));
    *controls =
        (struct controls){.faults = {.host = host, .hooks = fault_effects}, .clock.host = host};
    list_init(&controls->faults.all);
    list_init(&controls->clock.waiters);
    return controls;
}

void controls_close(struct controls *controls)
{
    if (!controls)
        return;
    faults_clear(&controls->faults);
    timer_stop(controls->clock.host->env, &controls->clock.dispatch_timeout);
    free(controls);
}
