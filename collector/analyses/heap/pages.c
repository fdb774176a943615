#include "collector/analyses/heap/pages.h"

#include "collector/system/proc.h"
#include "collector/system/recording.h"

#include <sys/param.h>

/* Anything longer is address space rather than memory, and would take seconds to search. */
#define LONGEST_RUN (UINT64_C(1) << 38)

/* Offered pages look like any others, but the kernel says how many of them each mapping still has. */
struct offers {
    FILE *smaps;
    uint64_t end, pages; /* Of the mapping that has been reached. */
};

/* Whether to take this page for one of those. Call in order of address. */
static bool is_still_offered(struct offers *offers, uint64_t address)
{
    enum { UNCOUNTED = 64 }; /* The kernel counts them in batches. */
    for (struct proc_amount offered; address >= offers->end;) {
        if (!proc_next_amount(offers->smaps, "LazyFree:", &offered))
            return true;
        offers->end = offered.end;
        offers->pages = offered.bytes / getpagesize() + UNCOUNTED;
    }
    return offers->pages && offers->pages--;
}

static void add_page(page_runs *runs, uint64_t start, uint64_t end)
{
    if (runs->count && runs->items[runs->count - 1].end == start)
        runs->items[runs->count - 1].end = end;
    else
        array_push(runs, (struct page_run){ start, end, false });
}

void pages_visit(int pagemap, uint64_t start, uint64_t end, uint64_t mask,
                 void (*visit)(void *context, uint64_t start, uint64_t end, uint64_t bits), void *context)
{
    uint64_t entries[4096], page = getpagesize(), at = start / page * page, since = at, bits = 0;
    while (at < end) {
        size_t wanted = MIN(COUNT_OF(entries), (end - at - 1) / page + 1);
        ssize_t got = pread(pagemap, entries, wanted * sizeof *entries, at / page * sizeof *entries);
        if (got < (ssize_t)sizeof *entries)
            break;
        recording_show_progress();
        for (size_t i = 0; i < got / sizeof *entries; i++, at += page) {
            if ((entries[i] & mask) == bits)
                continue;
            if (bits)
                visit(context, since, at, bits);
            since = at;
            bits = entries[i] & mask;
        }
    }
    if (bits)
        visit(context, since, at, bits);
}

struct search {
    struct offers offers;
    bool is_offered;
    page_runs *touched;
};

static void add_touched(void *context, uint64_t start, uint64_t end, uint64_t bits)
{
    (void)bits;
    struct search *search = context;
    for (uint64_t page = getpagesize(); start < end; start += page)
        if (!(search->is_offered && is_still_offered(&search->offers, start)))
            add_page(search->touched, start, start + page);
}

bool pages_find_touched(pid_t pid, const page_runs *given, page_runs *touched)
{
    FILE *pagemap = proc_is_ours() ? proc_open(pid, pid, "pagemap") : NULL;
    if (!pagemap)
        return false;
    struct search search = { .offers.smaps = proc_open(pid, pid, "smaps"), .touched = touched };
    array_each(run, given) {
        search.is_offered = run->is_offered;
        if (run->end - run->start <= LONGEST_RUN)
            pages_visit(fileno(pagemap), run->start, run->end, PAGE_PRESENT | PAGE_SWAPPED, add_touched,
                        &search);
    }
    if (search.offers.smaps)
        fclose(search.offers.smaps);
    fclose(pagemap);
    return true;
}
