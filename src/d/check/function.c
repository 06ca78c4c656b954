/* The table of functions, and the checking of calls and of subroutines. */
#include "d/check/function.h"

#include <stdint.h>

#include "d/syntax/parse.h"

#define ACTION(check, kind) check, .detail = kind
#define AGGREGATOR(kind) d_check_aggregator, .detail = kind
#define OPAQUE(check, kind, how) check, .detail = kind, .form = how

static const struct d_function functions[] = {
    {"alloca", "i", d_check_alloca, "void *", "d_alloca"},
    {"basename", "s", NULL, "string", "d_basename"},
    {"bcopy", "mmi", d_check_copy_into, NULL, "d_bcopy"},
    {"cleanpath", "s", NULL, "string", "d_cleanpath"},
    {"copyin", "ai", d_check_alloca, "void *", "d_copyin"},
    {"copyinstr", "a|i", NULL, "string", .detail = INT32_MAX, .form = D_CALL_COPYINSTR},
    {"copyinto", "aim", d_check_copy_into, NULL, "d_copyinto"},
    {"copyout", "mai", NULL, NULL, "d_copyout", .destructive = true},
    {"copyoutstr", "sai", NULL, NULL, "d_copyoutstr", .destructive = true},
    {"d_path", "p", .target = "__d_path"},
    {"dirname", "s", NULL, "string", "d_dirname"},
    {"getf", "i", .target = "__getf"},
    {"getmajor", "i", .target = "__getmajor"},
    {"getminor", "i", .target = "__getminor"},
    {"htonl", "i", .target = "__swap32"},
    {"htonll", "i", .target = "__swap64"},
    {"htons", "i", .target = "__swap16"},
    {"index", "ss|i", NULL, "int", "d_index"},
    {"inet_ntoa", "p", NULL, "string", "d_inet_ntoa"},
    {"inet_ntoa6", "p|i", d_check_inet_ntoa6, "string", "d_inet_ntoa6"},
    {"inet_ntop", "ip", NULL, "string", "d_inet_ntop"},
    {"json", "ss", NULL, "string", "d_json"},
    {"link_ntop", "ip", NULL, "string", "d_link_ntop"},
    {"lltostr", "i|i", NULL, "string", "d_lltostr", 10},
    {"mutex_owned", "p", .target = "__mutex_owned"},
    {"mutex_owner", "p", .target = "__mutex_owner"},
    {"mutex_type_adaptive", "p", .target = "__mutex_type_adaptive"},
    {"mutex_type_spin", "p", .target = "__mutex_type_spin"},
    {"ntohl", "i", .target = "__swap32"},
    {"ntohll", "i", .target = "__swap64"},
    {"ntohs", "i", .target = "__swap16"},
    {"progenyof", "i", .target = "__progenyof"},
    {"rand", "", NULL, "int", "d_rand"},
    {"rindex", "ss|i", NULL, "int", "d_rindex", INT32_MAX},
    {"rw_iswriter", "p", .target = "__rw_iswriter"},
    {"rw_read_held", "p", .target = "__rw_read_held"},
    {"rw_write_held", "p", .target = "__rw_write_held"},
    {"shellquote", "s", NULL, "string", "d_shellquote"},
    {"strchr", "si", NULL, "string", "d_strchr"},
    {"strjoin", "ss", NULL, "string", "d_strjoin"},
    {"strlen", "s", NULL, "size_t", "d_strlen"},
    {"strrchr", "si", NULL, "string", "d_strrchr"},
    {"strstr", "ss", NULL, "string", "d_strstr"},
    {"strtok", "ss", NULL, "string", "d_strtok"},
    {"strtoll", "s|i", NULL, "int64_t", "d_strtoll", 10},
    {"substr", "si|i", NULL, "string", "d_substr", INT32_MAX},
    {"tolower", "s", NULL, "string", "d_tolower"},
    {"toupper", "s", NULL, "string", "d_toupper"},

    /* For the library alone. */
    {"__absent", "s", d_check_unknown},
    {"__arguments", "aa", NULL, "string", "d_arguments"},
    {"__cgroup_path", "p", NULL, "string", "d_cgroup_path"},
    {"__descends_from", "iii", NULL, "int", "d_descends_from"},
    {"__is_readable", "a", NULL, "int", "d_is_readable"},
    {"__peek", "a", NULL, "void *", "d_peek"},
    {"__path", "ppp", NULL, "string", "d_path"},
    {"__unknown", "s", d_check_unknown, .form = D_CALL_FAULT},

    {"stack", "|@", OPAQUE(d_check_stack, D_STACK, D_CALL_STACK)},
    {"ustack", "|@@", OPAQUE(d_check_stack, D_USER_STACK, D_CALL_STACK)},
    {"jstack", "|@@", OPAQUE(d_check_stack, D_USER_STACK, D_CALL_STACK)},
    {"func", "a", OPAQUE(d_check_symbol, D_SYMBOL, D_CALL_SYMBOL)},
    {"sym", "a", OPAQUE(d_check_symbol, D_SYMBOL, D_CALL_SYMBOL)},
    {"mod", "a", OPAQUE(d_check_symbol, D_MODULE_NAME, D_CALL_SYMBOL)},
    {"ufunc", "a", OPAQUE(d_check_symbol, D_USER_SYMBOL, D_CALL_SYMBOL)},
    {"usym", "a", OPAQUE(d_check_symbol, D_USER_SYMBOL, D_CALL_SYMBOL)},
    {"umod", "a", OPAQUE(d_check_symbol, D_USER_MODULE, D_CALL_SYMBOL)},
    {"uaddr", "a", OPAQUE(d_check_symbol, D_USER_ADDRESS, D_CALL_SYMBOL)},

    {"speculation", "", d_check_speculation, "int", "d_speculation"},
    {"speculate", "i", d_check_speculation, NULL, "d_speculate", .form = D_CALL_SPECULATE},
    {"commit", "i", d_check_speculation, NULL, "d_check_speculation", .form = D_CALL_COMMIT},
    {"discard", "i", d_check_speculation, NULL, "d_discard"},

    {"trace", "@", ACTION(d_check_trace, D_ACTION_TRACE)},
    {"tracemem", "@@|@", ACTION(d_check_tracemem, D_ACTION_TRACEMEM)},
    {"print", "@", ACTION(d_check_print, D_ACTION_PRINT)},
    {"printf", "s*", ACTION(d_check_printf, D_ACTION_PRINTF)},
    {"printa", "@*", ACTION(d_check_printa, D_ACTION_PRINTA)},
    {"exit", "i", ACTION(d_check_plain_action, D_ACTION_EXIT)},
    {"ftruncate", "", ACTION(d_check_plain_action, D_ACTION_FTRUNCATE)},
    {"setopt", "s|s", ACTION(d_check_plain_action, D_ACTION_SETOPT)},
    {"clear", "@", ACTION(d_check_aggregation_action, D_ACTION_CLEAR)},
    {"trunc", "@|i", ACTION(d_check_aggregation_action, D_ACTION_TRUNC)},
    {"normalize", "@i", ACTION(d_check_aggregation_action, D_ACTION_NORMALIZE)},
    {"denormalize", "@", ACTION(d_check_aggregation_action, D_ACTION_DENORMALIZE)},

    {"system", "s*", ACTION(d_check_printf, D_ACTION_SYSTEM), .destructive = true},
    {"freopen", "s*", ACTION(d_check_printf, D_ACTION_FREOPEN), .destructive = true},
    {"raise", "i", NULL, NULL, "d_raise", .destructive = true},
    {"stop", "", NULL, NULL, "d_stop", .destructive = true},
    {"chill", "i", d_check_refused, .target = "BPF does not let a program stall the processor", .destructive = true},
    {"panic", "", d_check_refused, .target = "BPF does not let a program crash the kernel", .destructive = true},
    {"breakpoint", "", d_check_refused, .target = "BPF cannot enter a kernel debugger", .destructive = true},

    {"count", "", AGGREGATOR(D_COUNT)},
    {"sum", "@", AGGREGATOR(D_SUM)},
    {"min", "@", AGGREGATOR(D_MIN)},
    {"max", "@", AGGREGATOR(D_MAX)},
    {"avg", "@", AGGREGATOR(D_AVG)},
    {"stddev", "@", AGGREGATOR(D_STDDEV)},
    {"quantize", "@|i", AGGREGATOR(D_QUANTIZE)},
    {"lquantize", "@@@|@i", AGGREGATOR(D_LQUANTIZE)},
    {"llquantize", "@@@@@|i", AGGREGATOR(D_LLQUANTIZE)},
};

const struct d_function *d_function_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (functions[i].name[0] == name[0] && strcmp(functions[i].name, name) == 0)
            return &functions[i];
    }
    return NULL;
}

static void offer_names(struct nearest *nearest)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (functions[i].name[0] != '_')
            nearest_offer(nearest, functions[i].name);
    }
}

static struct d_node *check_argument(struct d_checker *checker, const struct d_node *call, size_t index, char letter)
{
    /* Where an aggregation belongs, count() and its kin are refused as the wrong argument, not as a misplaced call. */
    const struct d_node *given = call->items[index];
    const struct d_function *outer = d_function_find(call->left->text);
    const struct d_function *inner =
        given->kind == D_NODE_CALL && given->left->kind == D_NODE_NAME ? d_function_find(given->left->text) : NULL;
    if (letter == '@' && inner && inner->check == d_check_aggregator &&
        (outer->check == d_check_aggregation_action || outer->check == d_check_printa))
        return d_typed(checker, D_NODE_SEQUENCE, given, checker->compiler->types.nothing);

    struct d_node *argument = d_check_value(checker, given);
    const struct d_type *type = argument->type;
    bool is_pointer = type->kind == D_POINTER || type->kind == D_ARRAY || d_is_null(argument);
    const char *wanted = NULL;
    if (letter == 'i' && !d_is_integer(type))
        wanted = "an integer";
    else if (letter == 's' && !d_is_text(type) && !d_is_null(argument))
        wanted = "a string";
    else if (letter == 'p' && !is_pointer)
        wanted = "a pointer";
    else if ((letter == 'a' || letter == 'm') && !is_pointer && !d_is_integer(type) &&
             !(letter == 'm' && d_is_text(type)))
        wanted = "an address";
    if (wanted)
        D_REFUSE(checker, argument, "D_PROTO_ARG",
                 "%s( ) argument #%zu is incompatible with prototype: expected %s, not %s", call->left->text, index + 1,
                 wanted, d_type_name(checker->compiler, type));
    if (letter == 's')
        return d_convert(checker, argument, checker->compiler->types.string);
    return letter == '@' ? argument : d_decay(checker, argument);
}

struct d_node *d_check_arguments(struct d_checker *checker, const struct d_node *node,
                                 const struct d_function *function)
{
    const char *signature = function->signature;
    size_t least = strcspn(signature, "|*");
    size_t most = strchr(signature, '*') ? SIZE_MAX : strlen(signature) - (signature[least] == '|');
    if (node->count < least || node->count > most)
        D_REFUSE(checker, node, "D_PROTO_LEN", "%s( ) prototype mismatch: %zu arg%s passed, %s%zu expected",
                 function->name, node->count, node->count == 1 ? "" : "s",
                 least == most         ? ""
                 : node->count < least ? "at least "
                                       : "at most ",
                 node->count < least ? least : most);

    struct d_node *call = d_typed(checker, D_NODE_CALL, node, checker->compiler->types.nothing);
    call->function = function;
    for (size_t i = 0; i < node->count; i++) {
        signature += *signature == '|';
        struct d_node *argument = check_argument(checker, node, i, *signature == '*' ? '@' : *signature++);
        *D_APPEND(checker->compiler, call->items, call->count) = argument;
    }
    return call;
}

struct d_node *d_check_call(struct d_checker *checker, const struct d_node *node)
{
    struct d_compiler *compiler = checker->compiler;
    if (node->left->kind != D_NODE_NAME)
        D_REFUSE(checker, node, "D_FUNC_IDENT", "function designator is not of function type");
    const char *name = node->left->text;
    const struct d_function *function = d_function_find(name);
    if (node->position.source->origin == D_FROM_BUILTIN && strcmp(name, "__either") == 0)
        return d_check_either(checker, node);
    if (!function && (d_name_find(compiler, node->position, name) || d_is_builtin_name(name)))
        D_REFUSE(checker, node, "D_FUNC_IDKIND", "'%s' may not be referenced as a function", name);
    if (!function) {
        struct nearest nearest = {.word = name};
        offer_names(&nearest);
        D_REFUSE(checker, node, "D_FUNC_UNDEF", "undefined function name: %s%s", name,
                 d_suggestion(compiler, &nearest));
    }

    struct d_node *call = d_check_arguments(checker, node, function);
    if (function->destructive) {
        d_check_order(checker, node->position, D_STEP_DESTROY);
        compiler->destructive = compiler->destructive ? compiler->destructive : function->name;
    }
    return function->check ? function->check(checker, call) : d_check_subroutine(checker, call);
}

static struct d_node *expand_library(struct d_checker *checker, struct d_node *call, const char *name,
                                     struct d_node *const *arguments)
{
    const struct d_name *found = map_find(&checker->compiler->library.names, name, strlen(name));
    return d_expand_inline(checker, call, found->inlined, arguments);
}

struct d_node *d_check_subroutine(struct d_checker *checker, struct d_node *call)
{
    struct d_compiler *compiler = checker->compiler;
    const struct d_function *function = call->function;
    if (function->target && function->target[0] == '_')
        return expand_library(checker, call, function->target, call->items);
    if (strchr(function->signature, '|') && call->count < strlen(function->signature) - 1) {
        struct d_node *omitted = d_integer(checker, call, compiler->types.int64, function->detail);
        *D_APPEND(compiler, call->items, call->count) = omitted;
    }
    if (function->result)
        call->type = d_parse_builtin_type(compiler, function->result);
    compiler->uses_scratch |= function->destructive;
    return call;
}

struct d_node *d_check_alloca(struct d_checker *checker, struct d_node *call)
{
    const struct d_node *size = call->items[call->count - 1];
    u64 limit = checker->compiler->options.scratchsize;
    if (size->kind == D_NODE_INTEGER && size->value > limit)
        D_REFUSE(checker, size, "D_ALLOCA_SIZE", "%s(%llu) size larger than scratchsize %llu", call->function->name,
                 size->value, limit);
    checker->compiler->uses_scratch = true;
    call->from_alloca = true;
    return d_check_subroutine(checker, call);
}

struct d_node *d_check_copy_into(struct d_checker *checker, struct d_node *call)
{
    const struct d_node *destination = call->items[strcmp(call->function->name, "bcopy") == 0 ? 1 : 2];
    if (destination->type->kind == D_STRING)
        D_REFUSE(checker, destination, "D_PROTO_ARG", "%s( ) cannot copy into a string; use memory from alloca( )",
                 call->function->name);
    checker->compiler->uses_scratch = true;
    return d_check_subroutine(checker, call);
}

struct d_node *d_check_inet_ntoa6(struct d_checker *checker, struct d_node *call)
{
    if (call->count == 2 && call->items[1]->kind != D_NODE_INTEGER)
        D_REFUSE(checker, call->items[1], "D_PROTO_ARG", "inet_ntoa6( ) argument #2 must be an integer constant");
    return d_check_subroutine(checker, call);
}

/* A user address means nothing without its process, which goes in `left`. */
static struct d_node *make_opaque(struct d_checker *checker, struct d_node *call, u64 frames)
{
    struct d_compiler *compiler = checker->compiler;
    call->type = d_type_opaque(compiler, call->function->detail, frames);
    if (call->type->kind >= D_USER_STACK) {
        compiler->uses_user_symbols = true;
        call->left = d_check_value(checker, d_parse_builtin_expression(compiler, "__process_image"));
    }
    return call;
}

struct d_node *d_check_stack(struct d_checker *checker, struct d_node *call)
{
    struct d_compiler *compiler = checker->compiler;
    bool of_user = call->function->detail == D_USER_STACK;
    u64 frames = of_user ? compiler->options.ustackframes : compiler->options.stackframes;
    if (call->count > 0) {
        frames = call->items[0]->value;
        if (call->items[0]->kind != D_NODE_INTEGER || (s64)frames <= 0)
            D_REFUSE(checker, call->items[0], of_user ? "D_USTACK_FRAMES" : "D_STACK_SIZE",
                     "%s( ) size must be a non-zero positive integer constant", call->function->name);
    }
    if (call->count > 1 && (call->items[1]->kind != D_NODE_INTEGER || (s64)call->items[1]->value < 0))
        D_REFUSE(checker, call->items[1], "D_USTACK_STRSIZE", "%s( ) argument #2 must be a positive integer constant",
                 call->function->name);
    return make_opaque(checker, call, MINIMUM(frames, D_STACK_LIMIT));
}

/* After a call that never returns comes the next function, so a caller is named by the byte before its address. */
static struct d_node *as_return_address(struct d_checker *checker, struct d_node *call, struct d_node *address)
{
    const struct d_node *source = address;
    while (source->kind == D_NODE_CAST && source->type->size == sizeof(u64))
        source = source->left;
    if (source->kind != D_NODE_BUILTIN || source->builtin != D_BUILTIN_CALLER || checker->compiler->options.noresolve)
        return address;
    struct d_node *arguments[] = {address, d_integer(checker, call, checker->compiler->types.uint64, D_RETURN_MARK)};
    return expand_library(checker, call, call->function->detail >= D_USER_STACK ? "__marked" : "__byte_before",
                          arguments);
}

struct d_node *d_check_symbol(struct d_checker *checker, struct d_node *call)
{
    call->items[0] = as_return_address(checker, call, call->items[0]);
    return make_opaque(checker, call, 1);
}

struct d_node *d_check_refused(struct d_checker *checker, struct d_node *call)
{
    checker->compiler->refused =
        d_format(checker->compiler, "%s( ) is not possible on Linux: %s", call->function->name, call->function->target);
    return d_typed(checker, D_NODE_SEQUENCE, call, call->type);
}

/* An integer that cannot be had, and why. __absent() refuses the script; __unknown() faults if it is reached. */
struct d_node *d_check_unknown(struct d_checker *checker, struct d_node *call)
{
    call->type = checker->compiler->types.int64;
    if (checker->is_composing)
        return d_integer(checker, call, call->type, -1);
    if (call->function->form != D_CALL_FAULT)
        D_REFUSE(checker, call, "D_XLATE_NOCONV", "%s", call->items[0]->text);
    return call;
}

struct d_node *d_check_speculation(struct d_checker *checker, struct d_node *call)
{
    checker->compiler->uses_speculation = true;
    if (call->function->form != D_CALL_RUNTIME)
        d_check_order(checker, call->position,
                      call->function->form == D_CALL_COMMIT ? D_STEP_COMMIT : D_STEP_SPECULATE);
    return d_check_subroutine(checker, call);
}
