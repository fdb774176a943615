#include "preload/musl.h"

#include "preload/dso.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>

static struct dso ours;

void *musl_find(const char *name)
{
    /* Since 1.2.4 musl's loader takes the one name for the other, but its dlsym() does not. */
    void *found = dlsym(RTLD_NEXT, strcmp(name, "mmap64") == 0 ? "mmap" : name);
    if (!found)
        dlerror();
    return found;
}

static int hide_exports(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (!dso_read(&ours, info) || !dso_holds(&ours, (uintptr_t)&ours))
        return 0;
    if (dso_unlock_symbols(&ours, true)) {
        dso_undefine_all(&ours);
        dso_unlock_symbols(&ours, false);
    }
    return 1;
}

static uintptr_t bypass(struct got_entry entry)
{
    return dso_holds(&ours, entry.value) ? (uintptr_t)musl_find(entry.name) : entry.value;
}

/* Has the kernel add nothing to the word. */
static bool is_writable(uintptr_t word)
{
    return syscall(SYS_futex, word, FUTEX_WAKE_OP_PRIVATE, 0, 0L, word, FUTEX_OP(FUTEX_OP_ADD, 0, 0, 0)) >= 0;
}

static int rebind(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    struct dso module;
    if (!dso_read(&module, info) || module.start == ours.start)
        return 0;
    /* On AArch64, musl 1.2.3 does not seal its own, and gives a part of the first page to malloc. */
    module.is_unsealed = is_writable(segment_start(&module.segments, PT_GNU_RELRO) & -sizeof(int));
    dso_rewrite_got(&module, bypass);
    return 0;
}

void musl_step_aside(void)
{
    int saved_errno = errno;
    if (dl_iterate_phdr(hide_exports, NULL))
        dl_iterate_phdr(rebind, NULL);
    errno = saved_errno;
}
