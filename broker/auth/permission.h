/* Who may use a route or a command, when authorization is on. From FOR_CLIENT down, each admits
 * those below it too, except that each action of a grant is independent of the others. */
#pragma once

enum permission {
    FOR_UNSTATED, /* a row that forgot to say, which admits nobody */
    FOR_ANYONE,   /* even without logging in */
    FOR_ANY_ROLE,
    FOR_CLIENT, /* with a grant to produce or to consume */
    FOR_PRODUCER,
    FOR_CONSUMER,
    FOR_FUNCTIONS,
    FOR_SOURCES,
    FOR_SINKS,
    FOR_PACKAGES,
    FOR_ADMIN, /* of the tenant */
    FOR_SUPER_USER,
};
