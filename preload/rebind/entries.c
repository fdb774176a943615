#include "preload/rebind/entries.h"

enum {
    PLAIN = 1 << 0,
    LIBC = 1 << 1,
    JE = 1 << 2,
    TC = 1 << 3,
    MI = 1 << 4,
    MI_HEAP = 1 << 5,
    MIS = MI | MI_HEAP,
    ALL = PLAIN | LIBC | JE | TC | MI,
};

const struct entry_prefix entry_prefixes[] = {
    { "", "", PLAIN, 0 },
    { "__libc_", "", LIBC, 0 },
    { "", "mallctl", JE, 0 },
    { "je_", "je_mallctl", JE, 0 },
    { "_rjem_", "_rjem_mallctl", JE, 0 },
    { "tc_", "tc_version", TC, 0 },
    { "mi_", "mi_version", MI, 0 },
    { "mi_heap_", "mi_version", MI_HEAP, 1 },
    { "", "", 0, 0 },
};

/* clang-format off */
/* With an alignment, and with an offset as well. */
#define ALIGNED(stem, arguments)                          \
    { stem "_aligned", arguments, ENTRY_ALLOCATES, MIS }, \
    { stem "_aligned_at", arguments, ENTRY_ALLOCATES, MIS }

/* Each for objects and for arrays. */
#define NEW(mangled, plain)                       \
    { "_Znw" mangled, "s", ENTRY_THROWS, PLAIN }, \
    { "_Zna" mangled, "s", ENTRY_THROWS, PLAIN }, \
    { "new" plain, "s", ENTRY_THROWS, TC | MI },  \
    { "newarray" plain, "s", ENTRY_THROWS, TC }
#define DELETE(mangled, plain)                   \
    { "_Zdl" mangled, "b", ENTRY_FREES, PLAIN }, \
    { "_Zda" mangled, "b", ENTRY_FREES, PLAIN }, \
    { "delete" plain, "b", ENTRY_FREES, TC },    \
    { "deletearray" plain, "b", ENTRY_FREES, TC }

const struct entry entries[] = {
    { "malloc",                  "s",    ENTRY_ALLOCATES,        ALL | MI_HEAP },
    { "calloc",                  "ss",   ENTRY_ALLOCATES,        ALL | MI_HEAP },
    { "realloc",                 "bs",   ENTRY_ALLOCATES,        ALL | MI_HEAP },
    { "reallocarray",            "bss",  ENTRY_ALLOCATES,        ALL },
    { "reallocarr",              "pss",  ENTRY_ALLOCATES,        PLAIN | MI },
    { "reallocf",                "bs",   ENTRY_FREES_ON_FAILURE, PLAIN | MIS },
    { "memalign",                ".s",   ENTRY_ALLOCATES,        ALL },
    { "aligned_alloc",           ".s",   ENTRY_ALLOCATES,        ALL },
    { "posix_memalign",          "o.s",  ENTRY_ALLOCATES,        ALL },
    { "__posix_memalign",        "o.s",  ENTRY_ALLOCATES,        PLAIN },
    { "valloc",                  "s",    ENTRY_ALLOCATES,        ALL },
    { "pvalloc",                 "s",    ENTRY_ALLOCATES,        ALL },
    { "free",                    "b",    ENTRY_FREES,            ALL },
    { "cfree",                   "b",    ENTRY_FREES,            ALL },
    { "vfree",                   "b",    ENTRY_FREES,            PLAIN },
    { "free_sized",              "b",    ENTRY_FREES,            ALL },
    { "free_aligned_sized",      "b",    ENTRY_FREES,            ALL },

    NEW("m", ""),
    NEW("mRKSt9nothrow_t", "_nothrow"),
    NEW("mSt11align_val_t", "_aligned"),
    NEW("mSt11align_val_tRKSt9nothrow_t", "_aligned_nothrow"),
    DELETE("Pv", ""),
    DELETE("Pvm", "_sized"),
    DELETE("PvRKSt9nothrow_t", "_nothrow"),
    DELETE("PvSt11align_val_t", "_aligned"),
    DELETE("PvmSt11align_val_t", "_sized_aligned"),
    DELETE("PvSt11align_val_tRKSt9nothrow_t", "_aligned_nothrow"),

    { "mallocx",                 "s",    ENTRY_ALLOCATES,        JE },
    { "rallocx",                 "bs",   ENTRY_ALLOCATES,        JE },
    { "xallocx",                 "bsx",  ENTRY_STAYS,            JE },
    { "dallocx",                 "b",    ENTRY_FREES,            JE },
    { "sdallocx",                "b",    ENTRY_FREES,            JE | PLAIN },

    { "malloc_skip_new_handler", "s",    ENTRY_ALLOCATES,        TC },

    { "malloc_small",            "s",    ENTRY_ALLOCATES,        MIS },
    { "zalloc",                  "s",    ENTRY_ALLOCATES,        MIS },
    { "zalloc_small",            "s",    ENTRY_ALLOCATES,        MIS },
    { "mallocn",                 "ss",   ENTRY_ALLOCATES,        MIS },
    { "reallocn",                "bss",  ENTRY_ALLOCATES,        MIS },
    { "rezalloc",                "bs",   ENTRY_ALLOCATES,        MIS },
    { "recalloc",                "bss",  ENTRY_ALLOCATES,        MIS },
    { "aligned_recalloc",        "bss",  ENTRY_ALLOCATES,        MI },
    { "aligned_offset_recalloc", "bss",  ENTRY_ALLOCATES,        MI },
    { "expand",                  "bs",   ENTRY_ALLOCATES,        MI },
    { "_expand",                 "bs",   ENTRY_ALLOCATES,        MI },
    ALIGNED("malloc", "s"),
    ALIGNED("zalloc", "s"),
    ALIGNED("calloc", "ss"),
    ALIGNED("realloc", "bs"),
    ALIGNED("rezalloc", "bs"),
    ALIGNED("recalloc", "bss"),
    { "new_n",                   "ss",   ENTRY_THROWS,           MI },
    { "new_realloc",             "bs",   ENTRY_THROWS,           MI },
    { "new_reallocn",            "bss",  ENTRY_THROWS,           MI },
    { "alloc_new",               "s",    ENTRY_THROWS,           MI_HEAP },
    { "alloc_new_n",             "ss",   ENTRY_THROWS,           MI_HEAP },
    { "strdup",                  "",     ENTRY_COPIES,           MIS },
    { "strndup",                 "",     ENTRY_COPIES,           MIS },
    { "mbsdup",                  "",     ENTRY_COPIES,           MI },
    { "realpath",                ".r",   ENTRY_COPIES,           MIS },
    { "free_size",               "b",    ENTRY_FREES,            MI },
    { "free_aligned",            "b",    ENTRY_FREES,            MI },
    { "free_size_aligned",       "b",    ENTRY_FREES,            MI },
    { "heap_destroy",            "",     ENTRY_DESTROYS,         MI },
    { "", "", 0, 0 },
};
/* clang-format on */

const struct entry entry_guard = { .kind = ENTRY_GUARDS };
