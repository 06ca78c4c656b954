/*
 * The D compiler, through code generation. Nothing is loaded and no process is looked at: the providers that would do
 * so are defined here as empty, which keeps the library's out of the link. mk/fuzz.mk names the wrapped functions.
 */
#include <bpf/btf.h>

#include "base/text.h"
#include "d/emit/emit.h"
#include "d/providers/providers.h"
#include "d/usdt/declarations.h"
#include "lib/fuzz.h"

#define WRAPPER(name) __asm__("__wrap_" #name)
#define REAL(name) __asm__("__real_" #name)

struct btf *real_parse(void) REAL(load_kernel_types);
struct btf *parse_once(void) WRAPPER(load_kernel_types);
void real_free(struct btf *btf) REAL(btf__free);
void free_unless_kept(struct btf *btf) WRAPPER(btf__free);
bool real_allows(const struct d_search *search, enum d_field field, const char *text) REAL(d_search_allows);
bool allows_if_quick(const struct d_search *search, enum d_field field, const char *text) WRAPPER(d_search_allows);

static void provide_nothing(struct d_search *search __attribute__((unused)))
{
}

const struct d_provider d_fbt_provider = {"fbt", provide_nothing};
const struct d_provider d_pid_provider = {NULL, provide_nothing}, d_usdt_provider = {NULL, provide_nothing};

bool d_fbt_offers(struct d_compiler *compiler, const char *function)
{
    return d_function_is_traceable(compiler, function);
}

bool d_function_is_traceable(struct d_compiler *compiler __attribute__((unused)),
                             const char *function __attribute__((unused)))
{
    return false;
}

struct d_hook *d_function_hook(struct d_compiler *compiler __attribute__((unused)), const char *name,
                               const char *function)
{
    fuzz_fail("%s is put on %s, which cannot be traced", name, function);
}

/* Searches of every tracepoint would take most of the time. */
bool allows_if_quick(const struct d_search *search, enum d_field field, const char *text)
{
    if (search->provider == &d_sdt_provider &&
        !(d_search_is_exact(search, D_PROVIDER) && d_search_is_exact(search, D_NAME)))
        return false;
    return real_allows(search, field, text);
}

static struct btf *kernel_types;

struct btf *parse_once(void)
{
    return kernel_types = kernel_types ? kernel_types : real_parse();
}

void free_unless_kept(struct btf *btf)
{
    if (btf != kernel_types)
        real_free(btf);
}

static void compile(const char *text, struct buffer *out)
{
    static char *const arguments[] = {"input.d", "7", "word"};
    struct d_compiler *compiler = d_compiler_new();

    compiler->arguments = arguments;
    compiler->argument_count = COUNT_OF(arguments);
    compiler->options.argref = true;
    compiler->target = 1000;
    d_compiler_add(compiler, D_FROM_SCRIPT, arguments[0], text);
    if (d_compile(compiler, D_PASS_EMIT) == 0) {
        const struct d_hook *hook = map_next(&compiler->hooks, NULL);

        if (hook && hook->program)
            d_disassemble(out, hook->program);
    } else {
        struct d_position position = compiler->diagnostic.position;

        REQUIRE(strlen(compiler->diagnostic.tag) && strlen(compiler->diagnostic.text));
        if (position.source && position.offset != D_WHOLE_SOURCE)
            d_source_locate(position);
    }
    d_compiler_free(compiler);
}

/* dtrace -h and -G. */
static void generate(const char *text, struct buffer *out)
{
    struct usdt_declarations set = {0};

    if (usdt_declarations_parse(&set, "input.d", text, &(struct error){0}) == 0) {
        usdt_write_header(out, &set);
        out->length = 0;
        usdt_write_object(out, &set, EM_X86_64);
    }
    usdt_declarations_free(&set);
}

void fuzz_one(const u8 *input, size_t size)
{
    struct buffer text = {0}, out = {0};

    /* With that option a script reads other files. */
    if (text_decode(&text, input, size, "input.d", &(struct error){0}) == 0 &&
        !strstr(buffer_string(&text), "libdir")) {
        generate(text.data, &out);
        compile(text.data, &out);
    }
    buffer_free(&text);
    buffer_free(&out);
}

void fuzz_make_seeds(void)
{
    static const char *const programs[] = {
        "struct s { int a : 3; string b; } v[2];\nBEGIN /v[1].a/ { if (v[0].b == \"x\") @[v[0].b, 1] = avg(arg0 / 2); "
        "}",
        "inline int twice[int n] = n * 2; self int t; END { self->t = twice[$1]; printf(\"%5d %s\", self->t, $$2); }",
        "struct o { int m; }; translator struct o <char *p> { m = *p; };\ntick-1s { trace(xlate <struct o *> "
        "(alloca(1))->m); }",
        "BEGIN { @a[1] = lquantize(1, 0, 9, 2); printa(\"%d %@d\", @a); trunc(@a, 1); x[\"k\"]++; normalize(@a, 2); }",
        "BEGIN { @b = llquantize(arg0, 10, 0, 6, 20); @c[stack(2), ustack()] = stddev(-1 << 63 / -1); clear(@b); }",
        "BEGIN { s = speculation(); } BEGIN { speculate(s); trace(1 ? 'a' : 0x10UL); } END { commit(s); discard(s); }",
        "BEGIN { this->s = substr(strtok(\"a b\", \" \"), 1, 2); tracemem(&x, 8); bcopy(0, alloca(8), 8); } int x;",
        "BEGIN { print(*(struct list_head *)arg0); trace(json(\"{}\", \"a\")); trace(sizeof (int[3]) % 2); exit(0); }",
        "typedef union { long l; char c[8]; } u; enum e { A = 1 << 4, B }; u w[int, string]; ERROR { w[B, \"\"].l |= "
        "~A; }",
        "#pragma D option strsize=64\n#pragma D option bufpolicy=ring\n#line 7 \"a.d\"\nprofile-97 { @[sym(arg0)] = "
        "count(); }",
        "syscall::read:entry, syscall::open*:return /pid == $target/ { trace(copyinstr(arg1)); trace(fds[0].fi_name); "
        "}",
        "sdt:::sched_switch { trace(args[1]->comm); trace(curthread->mm->pgd); }",
        "provider app { probe request__start(char *, unsigned long); probe done(); };\n#pragma D attributes "
        "Evolving/Evolving/ISA provider app args\n",
    };

    for (size_t i = 0; i < COUNT_OF(programs); i++)
        fuzz_add_seed(programs[i], strlen(programs[i]));
    fuzz_add_seed_files("tests/d/*.d");
    fuzz_add_seed_files("share/dtrace/*.d");
}
