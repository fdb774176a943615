#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbolize/support/spans.h"
#include "symbolize/symbolize.h"
#include "tests/unit/suite.h"

START_TEST(short_names_fit_a_screen)
{
    static const char *const cases[][2] = {
        { "plain", "plain" },
        { "_Z", "_Z" },
        { "_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector<…>::push_back" },
        { "_Z3maxIiET_S0_S0_", "max<…>" },
        { "_ZN1AIiEC2Ev", "A<…>::A" },
        { "_ZN1AltERKS_", "A::operator<" },
        { "_ZN1AIiEptEv", "A<…>::operator->" },
        { "_ZNK1AclEi", "A::operator()" },
        { "_ZlsIiER1AS1_T_", "operator<< <…>" },
        { "_Z3runIXadL_ZN1AltERKS0_EEEvv", "run<…>" },
        { "_Znam", "operator new[]" },
        { "_Z4nameB5cxx11v", "name" },
        { "_ZN12_GLOBAL__N_14stepEv", "(anonymous namespace)::step" },
        { "_ZZNK1A3runEiENKUlPcE0_clES0_", "A::run::{lambda}::operator()" },
        { "_ZZ4mainENK3$_0clEm", "main::{lambda}::operator()" },
        { "_RNvMCs1234_3appNtB2_5Table7reserve", "app::Table::reserve" },
        { "_ZThn8_N1A3runEi", "non-virtual thunk to A::run" },
        { "_Z3runi@plt", "run@plt" },
        { "_Z3runi._omp_fn.0", "run._omp_fn.0" },
        { "space::apply<int (*)(A<B>), 3>", "space::apply<…>" },
        { "__grid_MOD_refine", "grid::refine" },
        { "_ZN3app4work17h0123456789abcdefE", "app::work" },
        { "_ZN42_$LT$app..A$LT$T$GT$$u20$as$u20$app..B$GT$3run17h0123456789abcdefE",
          "<app::A<…> as app::B>::run" },
        { "_RINvCs1234_3app4keephEB2_", "app::keep::<…>" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *name = symbol_name_short(cases[i][0]);
        ck_assert_str_eq(name, cases[i][1]);
        free(name);
    }
}
END_TEST

static char *repeated(const char *start, const char *part, int count, const char *end)
{
    char *name = xstrdup(start);
    while (count--)
        name = reconcat(name, name, part, NULL);
    return reconcat(name, name, end, NULL);
}

static void assert_short_name(char *mangled, const char *expected)
{
    char *name = symbol_name_short(mangled);
    ck_assert(strcmp(name, expected ?: mangled) == 0);
    free(name);
    free(mangled);
}

START_TEST(long_names_are_demangled_and_boundless_ones_stay_as_they_are)
{
    assert_short_name(repeated("_Z4workI", "9Something", 800, "Evv"), "work<…>");
    assert_short_name(repeated("_Z4workI", "P", 8100, "iEvv"), NULL);
    assert_short_name(repeated("_Z4workI", "P", 200000, "iEvv"), NULL);

    /* Each argument is B<the last, the last>. */
    char *doubling = xstrdup("_Z1fI1A1BIS0_S0_E");
    for (const char *last = "23456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *last; last++) {
        char argument[16];
        snprintf(argument, sizeof argument, "S1_IS%c_S%c_E", *last, *last);
        doubling = reconcat(doubling, doubling, argument, NULL);
    }
    assert_short_name(reconcat(doubling, doubling, "Evv", NULL), NULL);
}
END_TEST

START_TEST(spans_find_what_a_plain_search_finds)
{
    uint64_t starts[300], ends[300];
    unsigned seed = 1;
    struct spans spans = { 0 };
    for (uint32_t count = 0; count < COUNT_OF(starts); count++) {
        starts[count] = rand_r(&seed) % 3000;
        ends[count] = starts[count] + rand_r(&seed) % (count % 10 ? 20 : 500);
        spans_add(&spans, starts[count], ends[count], count);
        for (int tries = 0; tries < 20; tries++) {
            uint64_t address = rand_r(&seed) % 3500;
            int64_t expected = count;
            while (expected >= 0 && (address < starts[expected] || address >= ends[expected]))
                expected--;
            const struct span *found = spans_latest(&spans, address);
            ck_assert_int_eq(found ? (int64_t)found->item : -1, expected);
        }
    }
    spans_free(&spans);
}
END_TEST

static void copy_name(void *context, size_t index, const struct symbol_frame *frames, size_t count)
{
    (void)index;
    snprintf(context, 64, "%s", frames[count - 1].name ?: "");
}

static const char *name_at(struct symbol_source *source, uint64_t address)
{
    static char name[64];
    symbol_source_resolve(source, &address, 1, copy_name, name);
    return name;
}

static struct symbol_source *open_map(char *path, int *fd)
{
    *fd = mkstemp(path);
    return symbol_source_open(&(struct symbol_module){ .kind = SYMBOL_JIT, .path = path }, -1, NULL);
}

START_TEST(perf_map_is_read_as_it_grows)
{
    char path[] = "/tmp/ringprof-map-XXXXXX";
    int fd;
    struct symbol_source *source = open_map(path, &fd);
    dprintf(fd, "1000 20 LazyCompile:*old a.js:1\nnonsense\n0x2000 0x10 half");
    ck_assert_str_eq(name_at(source, 0x101f), "LazyCompile:*old a.js:1");
    unlink(path);
    ck_assert_str_eq(name_at(source, 0x1020), "");
    ck_assert_str_eq(name_at(source, 0x2000), "");
    dprintf(fd, " done\nff0 40 new\n");
    ck_assert_str_eq(name_at(source, 0x2000), "half done");
    ck_assert_str_eq(name_at(source, 0x101f), "new");
    symbol_source_close(source);
}
END_TEST

START_TEST(perf_map_may_have_been_through_an_editor)
{
    char path[] = "/tmp/ringprof-map-XXXXXX";
    int fd;
    struct symbol_source *source = open_map(path, &fd);
    dprintf(fd, "\xef\xbb\xbf%s", "1000 20 first one \r\n\r\n  2A00\t10\tsecond\t\n");
    ck_assert_str_eq(name_at(source, 0x1000), "first one");
    ck_assert_str_eq(name_at(source, 0x2a0f), "second");
    unlink(path);
    symbol_source_close(source);
}
END_TEST

START_TEST(perf_map_that_others_could_have_planted_is_not_read)
{
    char path[] = "/tmp/ringprof-map-XXXXXX";
    int fd;
    struct symbol_source *source = open_map(path, &fd);
    dprintf(fd, "1000 20 planted\n");
    if (fchown(fd, getuid() + 1, -1) == 0) /* Only root can. */
        ck_assert_str_eq(name_at(source, 0x1000), "");
    unlink(path);
    ck_assert_int_eq(mkfifo(path, 0600), 0);
    ck_assert_int_eq(symbol_source_quality(source), SYMBOL_NOTHING);
    unlink(path);
    symbol_source_close(source);
}
END_TEST

/* A source on a copy of this program, which the caller may change through `copy`. */
static struct symbol_source *open_own_copy(int *copy)
{
    int own = open("/proc/self/exe", O_RDONLY);
    *copy = fileno(tmpfile());
    ck_assert_int_gt(sendfile(*copy, own, NULL, INT_MAX), 0);
    Elf *elf = (elf_version(EV_CURRENT), elf_begin(own, ELF_C_READ_MMAP, NULL));
    struct symbol_module module = { .path = "copy" };
    module.build_id_size = dwelf_elf_gnu_build_id(elf, (const void **)&module.build_id);
    struct symbol_source *source = symbol_source_open(&module, dup(*copy), NULL);
    elf_end(elf);
    return source;
}

static uint64_t address_in_file(void *function)
{
    Dl_info info;
    struct link_map *map;
    dladdr1(function, &info, (void **)&map, RTLD_DL_LINKMAP);
    return (uintptr_t)function - map->l_addr;
}

START_TEST(a_touched_file_keeps_its_names_and_an_overwritten_one_lends_none)
{
    int copy;
    struct symbol_source *source = open_own_copy(&copy);
    off_t size = lseek(copy, 0, SEEK_END);
    uint64_t address = address_in_file(copy_name);
    futimens(copy, (struct timespec[2]){ { 1, 0 }, { 1, 0 } });
    ck_assert_str_eq(name_at(source, address), "copy_name");
    ck_assert(ftruncate(copy, 0) == 0 && ftruncate(copy, size) == 0);
    ck_assert_str_eq(name_at(source, address), "");
    ck_assert_str_eq(symbol_source_problem(source), "copy was overwritten while it was in use");
    symbol_source_close(source);
}
END_TEST

struct cutting {
    int fd;
    char names[2][64];
};

static void copy_name_and_cut(void *context, size_t index, const struct symbol_frame *frames, size_t count)
{
    struct cutting *cutting = context;
    copy_name(cutting->names[index], index, frames, count);
    ck_assert_int_eq(ftruncate(cutting->fd, 0), 0);
}

START_TEST(a_file_may_be_cut_short_between_two_addresses)
{
    struct cutting cutting;
    struct symbol_source *source = open_own_copy(&cutting.fd);
    /* The second is in another unit, which has yet to be read. */
    uint64_t addresses[] = { address_in_file(copy_name), address_in_file(symbol_name_short) };
    bool has_dwarf = symbol_source_quality(source) == SYMBOL_DEBUG;
    symbol_source_resolve(source, addresses, 2, copy_name_and_cut, &cutting);
    ck_assert_str_eq(cutting.names[0], "copy_name");
    ck_assert_str_eq(cutting.names[1], has_dwarf ? "" : "symbol_name_short");
    ck_assert_pstr_eq(symbol_source_problem(source),
                      has_dwarf ? "copy was overwritten while it was in use" : NULL);
    symbol_source_close(source);
}
END_TEST

TEST_SUITE("symbolize", a_file_may_be_cut_short_between_two_addresses,
           a_touched_file_keeps_its_names_and_an_overwritten_one_lends_none, short_names_fit_a_screen,
           long_names_are_demangled_and_boundless_ones_stay_as_they_are, spans_find_what_a_plain_search_finds,
           perf_map_is_read_as_it_grows, perf_map_may_have_been_through_an_editor,
           perf_map_that_others_could_have_planted_is_not_read)
