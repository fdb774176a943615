#include "report/names/charge.h"

#include <fnmatch.h>

enum subject {
    BY_MODULE,    /* The module's path. */
    BY_FILE,      /* The file that defines the function. */
    BY_NAME,      /* Its short name. */
    BY_CPP_NAME,  /* The same where DWARF gives no file: a user's std::hash is told by its file. */
    BY_RUST_NAME, /* Likewise, for Rust alone: a C++ program may have its own "core::". */
    BY_GO_NAME,   /* The name of a function in a Go file. Go may be installed anywhere. */
    BY_SCRIPT,    /* The file of an interpreted function, to which no other rule applies. */
};

static const struct rule {
    enum origin origin;
    enum subject subject;
    const char *const *globs;
} rules[] = {
    { ORIGIN_ALLOCATOR, BY_MODULE,
      GLOBS("*/libringprof.so*", "*/libjemalloc.so*", "*/libtcmalloc*.so*", "*/libmimalloc*.so*") },
    /* Every array gets its memory here, at the end of a long chain of calls. */
    { ORIGIN_ALLOCATOR, BY_MODULE, GLOBS("*/numpy/*core/_multiarray_umath.*so") },
    { ORIGIN_ALLOCATOR, BY_NAME,
      GLOBS("malloc", "calloc", "realloc", "reallocarray", "aligned_alloc", "posix_memalign", "memalign",
            "valloc", "pvalloc", "strdup", "strndup", "wcsdup", "mmap", "mmap64", "mremap", "operator new",
            "operator new\\[]", "ringprof_pool_alloc") },
    /* The wrappers of gnulib, libiberty and git. */
    { ORIGIN_ALLOCATOR, BY_NAME,
      GLOBS("xmalloc", "xmallocz", "xcalloc", "xzalloc", "xrealloc", "xreallocarray", "xnmalloc", "xnrealloc",
            "x2realloc", "x2nrealloc", "xpalloc", "ximalloc", "xicalloc", "xirealloc", "xcharalloc",
            "xstrdup", "xstrndup", "xmemdup", "xmemdupz", "text_format", "text_vformat", "do_xmalloc",
            "rpl_malloc", "rpl_calloc", "rpl_realloc") },
    /* Those of widespread libraries and interpreters. */
    { ORIGIN_ALLOCATOR, BY_NAME,
      GLOBS("g_malloc*", "g_realloc*", "g_try_malloc*", "g_try_realloc*", "g_slice_alloc*", "g_strdup",
            "g_strndup", "g_memdup*", "CRYPTO_*alloc", "av_*alloc", "av_mallocz", "PyMem_*alloc",
            "_PyMem_*alloc", "PyObject_*alloc", "_PyObject_*alloc", "sqlite3*Malloc", "sqlite3*Realloc",
            "sqlite3MallocZero", "sqlite3DbMalloc*", "sqlite3_*alloc", "sqlite3_*alloc64", "luaM_malloc_",
            "luaM_*realloc_", "l_alloc", "Perl_safesys*alloc", "ruby_x*alloc", "ruby_x*alloc2",
            "jv_mem_*alloc") },
    { ORIGIN_ALLOCATOR, BY_NAME, GLOBS("__rust_*alloc*", "__rdl_*", "__rg_*", "__rustc::*") },
    /* The insides of allocators that are linked in, which page faults show. */
    { ORIGIN_ALLOCATOR, BY_NAME, GLOBS("tcmalloc::*", "je_*", "_rjem_*", "_mi_*") },

    { ORIGIN_STANDARD, BY_MODULE,
      GLOBS("*/libc.so*", "*/libm.so*", "*/libmvec.so*", "*/libpthread.so*", "*/ld-linux*.so*", "*/ld.so",
            "*/libstdc++.so*", "*/libc++.so*", "*/libc++abi.so*", "*/libgcc_s.so*", "*/libgfortran.so*",
            "*/libstd-*.so", "*\\[vdso]", "*linux-vdso.so*", "*/lib-dynload/*.cpython-*.so") },
    { ORIGIN_STANDARD | ORIGIN_HEADER, BY_FILE,
      GLOBS("*/include/c++/*", "*/include/*/c++/*", "*/libstdc++-v3/*", "/rustc/*", "/rust/deps/*",
            "/usr/src/rustc-*", "*library/std/src/*", "*library/core/src/*", "*library/alloc/src/*",
            "/cargo/registry/*/hashbrown-*") },
    { ORIGIN_STANDARD, BY_NAME, GLOBS("_start", "__cxa_*", "_gfortran_*", "_gfortrani_*") },
    { ORIGIN_STANDARD, BY_CPP_NAME, GLOBS("std::*", "__gnu_cxx::*", "__cxxabiv1::*", "__gthread_*") },
    { ORIGIN_STANDARD, BY_RUST_NAME,
      GLOBS("std::*", "core::*", "alloc::*", "hashbrown::*", "<std::*", "<core::*", "<alloc::*",
            "<hashbrown::*", "<* as alloc::*", "<[A-Z] as core::*", "<&[A-Z] as core::*",
            "<&mut [A-Z] as core::*", "<\\[*]>::*", "str::*") },
    { ORIGIN_STANDARD, BY_GO_NAME,
      GLOBS("archive/*", "bufio.*", "bytes.*", "cmp.*", "compress/*", "container/*", "context.*",
            "crypto[./]*", "database/sql[./]*", "debug/*", "embed.*", "encoding[./]*", "errors.*", "expvar.*",
            "flag.*", "fmt.*", "go/*", "hash[./]*", "html[./]*", "image[./]*", "index/suffixarray.*",
            "internal/*", "io[./]*", "iter.*", "log[./]*", "maps.*", "math[./]*", "mime[./]*", "net[./]*",
            "os[./]*", "path[./]*", "plugin.*", "reflect.*", "regexp[./]*", "runtime[./]*", "slices.*",
            "sort.*", "strconv.*", "strings.*", "sync[./]*", "syscall.*", "testing[./]*", "text/*",
            "time[./]*", "unicode[./]*", "unique.*", "vendor/golang.org/*", "weak.*", "type[.:]*") },
    /* Some of Go's assembly has no package in its name. */
    { ORIGIN_STANDARD, BY_FILE,
      GLOBS("runtime/*_a[mr][dm]64.s", "*/src/runtime/*_a[mr][dm]64.s", "*internal/bytealg/*.s",
            "crypto/*_a[mr][dm]64.s", "*/src/crypto/*_a[mr][dm]64.s") },

    /* The runtimes whose threads wait by spinning. Python's wheels add a hash to their copies' names. */
    { ORIGIN_STANDARD | ORIGIN_OPENMP, BY_MODULE,
      GLOBS("*/libgomp[-.]*so*", "*/libomp[-.]*so*", "*/libomp5.so*", "*/libiomp5[-.]*so*",
            "*/libnvomp.so*") },
    { ORIGIN_STANDARD | ORIGIN_OPENMP, BY_NAME,
      GLOBS("GOMP_*", "gomp_*", "__kmp_*", "__kmpc_*", "kmp_flag*") },
    { ORIGIN_LIBRARY | ORIGIN_MPI, BY_MODULE,
      GLOBS("*/libmpi[-._]*so*", "*/libmpich*.so*", "*/libmpifort[-._]*so*", "*/libmpicxx[-.]*so*",
            "*/libopen-pal[-.]*so*", "*/libopen-rte[-.]*so*", "*/libpmix[-.]*so*", "*/mca_*.so",
            "*/libmca_common_*.so*", "*/libuc[pst][-.]*so*", "*/libfabric[-.]*so*", "*/libpsm2.so*",
            "*/libpsm_infinipath.so*") },
    { ORIGIN_LIBRARY | ORIGIN_MPI, BY_NAME, GLOBS("MPI_[A-Z]*", "PMPI_*") },

    { ORIGIN_HEADER, BY_FILE,
      GLOBS("*/usr/include/*", "/usr/local/include/*", "/usr/*-linux-gnu/include/*", "*/lib/gcc/*",
            "*/lib/gcc-cross/*", "*/lib/clang/*", "*/lib64/clang/*", "*/ringprof.h") },

    { ORIGIN_PLUMBING, BY_NAME,
      GLOBS("__futex_*", "futex_wait*", "do_futex_wait", "__lll_*", "_L_*lock_*", "*syscall_cancel*",
            "libc.so.6+0x*") },

    /* Libraries alone: a program is the user's wherever it is installed. */
    { ORIGIN_LIBRARY, BY_MODULE,
      GLOBS("/usr/lib*.so", "/usr/lib*.so.*", "/lib*/*.so", "/lib*/*.so.*", "/usr/local/lib*.so",
            "/usr/local/lib*.so.*", "*/usr/lib/*.so", "*/usr/lib/*.so.*", "*/site-packages/*.so",
            "*/site-packages/*.so.*", "*/dist-packages/*.so", "*/dist-packages/*.so.*",
            "*/lib-dynload/*.so.*") },
    { ORIGIN_LIBRARY, BY_SCRIPT,
      GLOBS("*/site-packages/*", "*/dist-packages/*", "*/lib/python3*/*", "*/lib64/python3*/*",
            "<frozen *") },
    { ORIGIN_LIBRARY, BY_FILE, GLOBS("*/.cargo/registry/*", "*@v[0-9]*/*.go", "*@v[0-9]*/*.s") },
    { ORIGIN_LIBRARY, BY_NAME, GLOBS("*@plt") },
};

/* A frame is passed over in favour of any caller of a higher rank. */
enum rank { RANK_NEVER, RANK_FOLDED, RANK_STANDARD, RANK_LIBRARY, RANK_USER };

static uint8_t match(enum subject subject, const char *text)
{
    uint8_t origins = 0;
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
        for (const char *const *glob = rule->globs; rule->subject == subject && *glob; glob++)
            if ((**glob == *text || **glob == '*') && fnmatch(*glob, text, 0) == 0)
                origins |= rule->origin;
    return origins;
}

/* Many functions share each module and file. */
static uint8_t match_once(struct idmap *known, enum subject subject, const char *interned)
{
    uint32_t *origins = idmap_at(known, subject, (uintptr_t)interned);
    if (!*origins)
        *origins = match(subject, interned) + 1;
    return *origins - 1;
}

/* The older mangling is C++'s, with a hash as the last part. */
bool is_rust(const char *linkage)
{
    size_t size = strlen(linkage), hash_size = strlen("17h0123456789abcdefE");
    return strncmp(linkage, "_R", 2) == 0 ||
           (size > hash_size && strncmp(linkage + size - hash_size, "17h", 3) == 0);
}

static bool is_go(const char *file)
{
    const char *dot = strrchr(file, '.') ?: "";
    return strcmp(dot, ".go") == 0 || strcmp(dot, ".s") == 0 || strcmp(file, "<autogenerated>") == 0;
}

void charge_classify(struct profile *profile)
{
    struct idmap known = { 0 };
    for (size_t id = MARKER_LIMIT + 1; id < profile->functions.count; id++) {
        struct function *function = &profile->functions.items[id];
        function->origins =
            function_is_script(profile, function)
                ? match_once(&known, BY_SCRIPT, function->file)
                : match_once(&known, BY_MODULE, profile->modules.items[function->module].path) |
                      match(BY_NAME, function->name) |
                      (is_go(function->file) ? match(BY_GO_NAME, function->name) : 0) |
                      (function->line
                           ? match_once(&known, BY_FILE, function->file)
                           : match(is_rust(function->linkage) ? BY_RUST_NAME : BY_CPP_NAME, function->name));
    }
    idmap_free(&known);
}

uint8_t charge_rank(const struct profile *profile, const struct frame *frame, enum charge_kind kind, bool own,
                    bool raw)
{
    uint8_t origins = profile->functions.items[frame->function].origins;
    if (frame->function == marker_function(MARKER_ELIDED))
        return RANK_NEVER;
    if (raw)
        return RANK_USER;
    if (frame->function == marker_function(MARKER_TRUNCATED) ||
        (frame->function == marker_function(MARKER_GIL) && (own || kind == CHARGE_WAIT)))
        return RANK_FOLDED;
    /* That takes in what libc inlines into itself, so its rows do not depend on its debug information. */
    if (frame->inlined && origins & (ORIGIN_HEADER | ORIGIN_STANDARD))
        return RANK_FOLDED;
    if (origins & (kind == CHARGE_ELAPSED ? ORIGIN_PLUMBING : kind == CHARGE_WAIT ? ORIGIN_WAITING : 0))
        return RANK_FOLDED;
    kind = kind == CHARGE_ELAPSED ? CHARGE_TIME : kind;
    if (kind == CHARGE_TIME && !own)
        return RANK_USER;
    if (kind != CHARGE_TIME && origins & ORIGIN_ALLOCATOR)
        return RANK_FOLDED;
    if (origins & ORIGIN_STANDARD)
        return kind == CHARGE_TIME ? RANK_LIBRARY : RANK_STANDARD;
    return own && origins & (ORIGIN_HEADER | ORIGIN_LIBRARY) ? RANK_LIBRARY : RANK_USER;
}
