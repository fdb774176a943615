/* list_calls.c: prints common/protocol/calls.h for the tests. */
#include "common/protocol/filter.h"

#include <stdio.h>

static const char *name_of(enum call_use use)
{
    return use == USE_VITAL || use == USE_RECORDING || use == USE_SAMPLING ? "needed"
           : use == USE_JOINING                                            ? "joining"
           : use == USE_LAUNCHING                                          ? "launching"
           : use == USE_COLLECTOR                                          ? "collector"
                                                                           : "spare";
}

int main(void)
{
    for (const struct own_call *call = own_calls; call < own_calls + own_call_count; call++)
        printf("%s %s %d %d\n", call->name, name_of(call->use), call->arguments[0], call->arguments[2]);
    return 0;
}
