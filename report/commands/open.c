/* open.c: from the file names that a user gave, or left out, to a profile that is ready to report on. */
#include "report/commands/commands.h"
#include "report/model/load.h"
#include "report/names/names.h"
#include "report/query/leaks.h"
#include "report/query/notes.h"
#include "report/text/progress.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* A location's inlined frames are repeated for each stack through it, so a small file could ask for a
     * huge tree. Heavily inlined C++ has a mean of less than 10. */
    MAX_MEAN_FRAMES = 32,
    FREE_FRAMES = 1 << 20,
};

static char *find_newest(struct error *err)
{
    DIR *folder = opendir(".");
    if (!folder) {
        error_set(err, "cannot look for a profile in this folder: %s", strerror(errno));
        return NULL;
    }
    char *newest = NULL;
    struct timespec newest_time = { 0 };
    for (struct dirent *entry; (entry = readdir(folder));) {
        struct stat status;
        if (fnmatch("*.rprof", entry->d_name, 0) != 0 || stat(entry->d_name, &status) != 0 ||
            !S_ISREG(status.st_mode))
            continue;
        int order = COMPARE(status.st_mtim.tv_sec, newest_time.tv_sec)
                        ?: COMPARE(status.st_mtim.tv_nsec, newest_time.tv_nsec);
        if (!newest || (order ?: strverscmp(entry->d_name, newest)) > 0) {
            free(newest);
            newest = xstrdup(entry->d_name);
            newest_time = status.st_mtim;
        }
    }
    closedir(folder);
    if (!newest)
        error_set(err, "no .rprof file in this folder: name one, or make one with `ringprof record PROGRAM`");
    return newest;
}

/* Overlapping globs name a file twice, which would double its costs. */
static bool is_repeat(struct idmap *seen, int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && (*idmap_at(seen, status.st_dev, status.st_ino))++;
}

static bool load_path(struct loader *loader, const char *path, struct idmap *seen, struct error *err)
{
    int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(err, "cannot open %s: %s", path, strerror(errno));
    bool ok = true;
    if (!is_repeat(seen, fd)) {
        progress_phase("waiting for the collector");
        bool running = control_settle(fd);
        progress_phase("reading the profile");
        ok = loader_read(loader, fd, path, running, err);
    }
    close(fd);
    if (!ok)
        error_prefix(err, path);
    return ok;
}

static bool check_inlining(const struct profile *profile, struct error *err)
{
    uint64_t frames = 0;
    array_each(node, &profile->nodes.nodes)
        frames += profile->locations.items[node->key].count;
    if (frames > FREE_FRAMES + MAX_MEAN_FRAMES * profile->nodes.nodes.count || frames > INT32_MAX)
        return error_set(err, "%s: its stacks have more inlined frames than the limit",
                         profile->recordings.items[1].path);
    return true;
}

bool profile_prepare(struct profile *profile, const struct query *query, struct error *err)
{
    notes_on_recordings(profile);
    progress_phase("naming functions");
    names_prepare(profile, &query->debug_dirs, query->ask_servers, query->raw);
    profile->standing_notes = profile->notes.count;
    progress_phase("adding up");
    return leaks_suppress(profile, &query->suppressions, err) && check_inlining(profile, err);
}

bool profile_open(struct profile *profile, const char *const *paths, size_t count, const struct query *query,
                  struct error *err)
{
    profile_init(profile);
    char *newest = count ? NULL : find_newest(err);
    if (!count && !newest)
        return false;
    struct loader *loader = loader_create(profile, count ?: 1);
    struct idmap seen = { 0 };
    bool ok = !newest || load_path(loader, newest, &seen, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = load_path(loader, paths[i], &seen, err);
    idmap_free(&seen);
    loader_finish(loader);
    if (ok && newest && profile->recordings.items[1].rank >= 0)
        profile_note(profile, "%s is rank %lld alone: name the files of all the ranks to merge them", newest,
                     (long long)profile->recordings.items[1].rank);
    free(newest);
    return ok && profile_prepare(profile, query, err);
}

enum outcome with_profile(const struct options *options, size_t first, profile_user *use, struct error *err)
{
    const word_list *words = &options->arguments;
    struct profile profile;
    bool ok = profile_open(&profile, first ? words->items + first : words->items, words->count - first,
                           &options->query, err);
    enum outcome outcome = ok ? use(&profile, options, err) : OUTCOME_FAILED;
    if (outcome == OUTCOME_DONE)
        output_notes(&profile, NULL);
    profile_free(&profile);
    return outcome;
}
