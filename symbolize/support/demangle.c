#include "symbolize/support/demangle.h"

#include <ctype.h>
#include <setjmp.h>

#include "common/base/array.h"

/* libiberty's. Where it comes with gcc, its demangle.h does not. */
typedef int demangler(const char *name, int options, void (*take)(const char *, size_t, void *),
                      void *context);
demangler cplus_demangle_v3_callback, rust_demangle_callback;
enum {
    DMGL_PARAMS = 1,
    DMGL_ANSI = 2,
    DMGL_VERBOSE = 8,
    DMGL_RET_DROP = 64,
    DMGL_NO_RECURSE_LIMIT = 1 << 18
};

enum {
    /* The library's own limit is 1 KiB, which real templates pass. This needs up to 2 MiB of stack. */
    LONGEST_MANGLED = 8 << 10,
    LONGEST_PLAIN = 1 << 20, /* Each ten bytes of a mangled name can double this. */
};

typedef ARRAY(char) text;

static void append(text *out, const char *bytes, size_t size)
{
    array_reserve(out, out->count + size + 1);
    memcpy(out->items + out->count, bytes, size);
    out->count += size;
    out->items[out->count] = '\0';
}

static inline bool starts_with(const char *name, const char *prefix)
{
    return *name == *prefix && strncmp(name, prefix, strlen(prefix)) == 0;
}

static bool is_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

/* The length of "operator<<" or the like, whose brackets do not pair up. 0 if there is none here. */
static size_t operator_length(const char *name, const char *at)
{
    static const char *const signs[] = { "()", "[]", "<=>", "<<=", ">>=", "->*", "<<",
                                         ">>", "<=", ">=",  "->",  "<",   ">" };
    if (*at != 'o' || !starts_with(at, "operator") || (at > name && is_word(at[-1])))
        return 0;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (starts_with(at + 8, signs[i]))
            return 8 + strlen(signs[i]);
    return 0;
}

/* Past the bracket that closes the one at `at`. Comparisons among template arguments are in parentheses. */
static const char *skip_group(const char *name, const char *at)
{
    int angles = 0, others = 0;
    do {
        size_t sign = operator_length(name, at);
        if (sign) {
            at += sign;
            continue;
        }
        others += (*at == '(' || *at == '[' || *at == '{') - (*at == ')' || *at == ']' || *at == '}');
        if (!others)
            angles += (*at == '<') - (*at == '>' && at[-1] != '-');
        at++;
    } while (*at && (angles > 0 || others > 0));
    return at;
}

static const char *skip_qualifiers(const char *at)
{
    static const char *const qualifiers[] = { " const", " volatile", " &&", " &" };
    for (size_t i = 0; i < COUNT_OF(qualifiers); i++)
        if (starts_with(at, qualifiers[i]))
            at += strlen(qualifiers[i]);
    return at;
}

static bool follows_name(const char *name, const char *at)
{
    return at > name && !strchr(":<&( ", at[-1]);
}

/* Not Rust's "<Type as Trait>::method" or "slice::<impl [T]>::method", which say whose method it is. */
static bool starts_arguments(const char *name, const char *at)
{
    return *at == '<' &&
           (follows_name(name, at) || (at > name && at[-1] == ':' && !starts_with(at, "<impl ")));
}

/* Past the parameters of a function that encloses a local name, or that a thunk leads to. Else NULL. */
static const char *skip_parameters(const char *name, const char *at)
{
    if (*at != '(' || !follows_name(name, at))
        return NULL;
    const char *end = skip_qualifiers(skip_group(name, at));
    return !*end || starts_with(end, "::") ? end : NULL;
}

/* Past the "$_0" in "$_0::operator()". Else NULL. */
static const char *skip_clang_lambda(const char *at)
{
    const char *end = *at == '$' && at[1] == '_' ? at + 2 + strspn(at + 2, "0123456789") : NULL;
    return end && starts_with(end, "::operator()") ? end : NULL;
}

static char *fold(const char *name)
{
    text out = { 0 };
    append(&out, "", 0);
    for (const char *at = name, *end; *at; at = end) {
        size_t sign = operator_length(name, at);
        const char *instead = "";
        if (sign && starts_with(at + sign, " <")) {
            append(&out, at, sign + 1);
            instead = "<…>";
            end = skip_group(name, at + sign + 1);
        } else if (starts_arguments(name, at)) {
            instead = "<…>";
            end = skip_group(name, at);
        } else if (starts_with(at, "{lambda") || starts_with(at, "[abi:")) {
            instead = *at == '{' ? "{lambda}" : "";
            end = skip_group(name, at);
        } else if ((end = skip_clang_lambda(at))) {
            instead = "{lambda}";
        } else if (!(end = skip_parameters(name, at))) {
            end = at + (sign ?: 1);
            append(&out, at, end - at);
        }
        append(&out, instead, strlen(instead));
    }
    return out.items;
}

struct output {
    text plain;
    jmp_buf too_long;
};

static void take_output(const char *bytes, size_t size, void *context)
{
    struct output *output = context;
    if (output->plain.count + size > LONGEST_PLAIN)
        longjmp(output->too_long, 1); /* A callback has no other way to stop the library. */
    append(&output->plain, bytes, size);
}

static bool fill_output(struct output *output, demangler *run, const char *name, int options)
{
    if (setjmp(output->too_long))
        return false;
    return run(name, options, take_output, output);
}

/* NULL if the name is not in that mangling, or is past a limit. */
static char *demangle_with(demangler *run, const char *name, int options)
{
    struct output output = { 0 };
    if (strlen(name) > LONGEST_MANGLED || !fill_output(&output, run, name, options))
        array_free(&output.plain);
    return output.plain.items;
}

static char *demangle_cxx(const char *name, int options)
{
    return demangle_with(cplus_demangle_v3_callback, name, options | DMGL_NO_RECURSE_LIMIT);
}

/* gfortran calls a module's procedure "__module_MOD_procedure". */
static char *demangle_fortran(const char *name)
{
    const char *middle = starts_with(name, "__") ? strstr(name + 2, "_MOD_") : NULL;
    return middle ? text_format("%.*s::%s", (int)(middle - name - 2), name + 2, middle + 5) : NULL;
}

/* What follows a mangled name, such as "@plt" or "._omp_fn.0", stays as it is. */
static char *demangle(const char *name, bool whole)
{
    char *stem = xstrndup(name, strcspn(name, "@"));
    char *plain = demangle_with(rust_demangle_callback, stem, whole ? DMGL_VERBOSE : 0);
    if (!plain && starts_with(stem, "_Z")) {
        stem[strcspn(stem, ".")] = '\0';
        plain = demangle_cxx(stem, whole ? DMGL_PARAMS | DMGL_ANSI : DMGL_RET_DROP);
    }
    plain = plain ?: demangle_fortran(stem);
    if (plain)
        plain = reconcat(plain, plain, name + strlen(stem), NULL);
    free(stem);
    return plain;
}

bool symbol_name_is_shared(const char *name)
{
    size_t size = strlen(name), suffix = strlen(SHARED_SUFFIX);
    return size > suffix && strcmp(name + size - suffix, SHARED_SUFFIX) == 0;
}

static char *convert_each(const char *shared, char *(*convert)(const char *))
{
    text out = { 0 };
    const char *suffix = strstr(shared, SHARED_SUFFIX);
    for (const char *at = shared, *end;; at = end + strlen(SHARED_SEPARATOR)) {
        end = memmem(at, suffix - at, SHARED_SEPARATOR, strlen(SHARED_SEPARATOR)) ?: suffix;
        char *part = xstrndup(at, end - at), *plain = convert(part);
        append(&out, plain, strlen(plain));
        append(&out, end, strlen(end == suffix ? SHARED_SUFFIX : SHARED_SEPARATOR));
        free(plain);
        free(part);
        if (end == suffix)
            return out.items;
    }
}

char *symbol_name_whole(const char *name)
{
    if (symbol_name_is_shared(name))
        return convert_each(name, symbol_name_whole);
    return demangle(name, true) ?: xstrdup(name);
}

/* Rust's newer mangling gives "<Type>::method" where the older gives "Type::method". */
static char *unwrap_type(char *name)
{
    char *end = name[0] == '<' && is_word(name[1]) ? (char *)skip_group(name, name) : NULL;
    if (end && starts_with(end, "::") && !memchr(name, ' ', end - name)) {
        memmove(end - 1, end, strlen(end) + 1);
        memmove(name, name + 1, strlen(name));
    }
    return name;
}

char *symbol_name_short(const char *name)
{
    if (symbol_name_is_shared(name))
        return convert_each(name, symbol_name_short);
    char *plain = demangle(name, false);
    char *folded = fold(plain ?: name); /* Names that were made from DWARF have template arguments too. */
    free(plain);
    return unwrap_type(folded);
}

char *symbol_name_own(const char *name)
{
    char *brief = symbol_name_short(name), *colon = strrchr(brief, ':');
    return colon ? memmove(brief, colon + 1, strlen(colon)) : brief;
}

char *symbol_name_parameters(const char *name)
{
    char *plain = demangle_cxx(name, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP);
    const char *at = plain ? strrchr(plain, ')') : NULL;
    for (int depth = 1; at && depth && at > plain;) {
        at--;
        depth += (*at == ')') - (*at == '(');
    }
    char *folded = fold(at ?: "");
    free(plain);
    return folded;
}
