#include "report/commands/summary.h"

#include "report/model/files.h"
#include "report/options.h"
#include "report/text/progress.h"

bool summary_print(const char *path, FILE *out, struct error *err)
{
    struct options options = { 0 };
    struct profile profile;
    bool ok = profile_open(&profile, &path, 1, &options.filter, err);
    progress_end();
    ok = ok && summary_show(&profile, &options, out, err);
    profile_free(&profile);
    return ok;
}
