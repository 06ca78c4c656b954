#include "d/probe.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/memory.h"
#include "base/nearest.h"
#include "d/emit/assembler.h"
#include "d/providers/providers.h"

static const struct d_provider *const providers[] = {
    &d_dtrace_provider, &d_profile_provider, &d_syscall_provider, &d_stable_provider,
    &d_sdt_provider,    &d_pid_provider,     &d_usdt_provider,    &d_fbt_provider,
};

bool d_provider_exists(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(providers); i++) {
        if (providers[i]->name && strcmp(providers[i]->name, name) == 0)
            return true;
    }
    return d_is_stable_provider(name);
}

bool d_search_is_exact(const struct d_search *search, enum d_field field)
{
    const char *pattern = search->description->fields[field];
    return *pattern && !strpbrk(pattern, "*?[\\");
}

bool d_search_allows(const struct d_search *search, enum d_field field, const char *text)
{
    const char *pattern = search->description->fields[field];
    if (!*pattern || strcmp(pattern, text) == 0)
        return true;
    return !d_search_is_exact(search, field) && fnmatch(pattern, text, 0) == 0;
}

const char *d_probe_name(struct d_compiler *compiler, const char *const fields[D_FIELD_COUNT])
{
    return d_format(compiler, "%s:%s:%s:%s", fields[D_PROVIDER], fields[D_MODULE], fields[D_FUNCTION], fields[D_NAME]);
}

struct d_probe *d_search_offer(struct d_search *search, const char *const fields[D_FIELD_COUNT], u32 id)
{
    struct d_compiler *compiler = search->compiler;
    if (search->description->id && search->description->id != id)
        return NULL;
    for (int field = D_NAME; field >= 0; field--) {
        if (!d_search_allows(search, field, fields[field]))
            return NULL;
    }
    const char *name = d_probe_name(compiler, fields);
    struct d_probe *probe = map_obtain(&compiler->probes, name, strlen(name), sizeof(*probe));
    if (!probe->provider) {
        for (int field = 0; field < D_FIELD_COUNT; field++)
            probe->fields[field] = d_copy(compiler, fields[field]);
        probe->id = id;
        probe->provider = search->provider;
    }
    *D_APPEND(compiler, search->found, search->count) = probe;
    return probe;
}

static struct d_search search_providers(struct d_compiler *compiler, const struct d_description *description)
{
    struct d_search search = {compiler, description};
    for (size_t i = 0; i < COUNT_OF(providers); i++) {
        search.provider = providers[i];
        if (!providers[i]->name || d_search_allows(&search, D_PROVIDER, providers[i]->name))
            providers[i]->provide(&search);
        /* A bare BEGIN or tick-1s should not cost a search of the kernel's tracepoints. */
        bool first_two = providers[i] == &d_dtrace_provider || providers[i] == &d_profile_provider;
        if (first_two && search.count && d_search_is_exact(&search, D_NAME))
            break;
    }
    return search;
}

struct suggestion {
    struct d_compiler *compiler;
    const struct d_description *description;
    const char *text;
};

/* Looks for one field that, if it were different, would let the description match. */
static void suggest(void *argument)
{
    struct suggestion *suggestion = argument;
    unsigned best = ~0U;
    for (int field = 0; field < D_FIELD_COUNT; field++) {
        struct d_description wider = *suggestion->description;
        struct nearest nearest = {.word = wider.fields[field]};
        if (!*nearest.word)
            continue;
        wider.fields[field] = "";
        struct d_search search = search_providers(suggestion->compiler, &wider);
        for (size_t i = 0; i < search.count; i++) {
            if (*search.found[i]->fields[field])
                nearest_offer(&nearest, search.found[i]->fields[field]);
        }
        if (nearest.best && nearest.distance < best && nearest.distance <= 2 + strlen(nearest.word) / 3) {
            best = nearest.distance;
            wider.fields[field] = nearest.best;
            suggestion->text =
                d_format(suggestion->compiler, "; did you mean %s?", d_probe_name(suggestion->compiler, wider.fields));
        }
    }
}

struct d_search d_probes_find(struct d_compiler *compiler, const struct d_description *description)
{
    struct d_search search = search_providers(compiler, description);
    if (search.count || compiler->options.zdefs)
        return search;
    if (description->id)
        d_fail(compiler, description->position, "D_PDESC_ZERO", "no probe has the identifier %u", description->id);

    struct suggestion suggestion = {compiler, description, ""};
    if (search.excuse)
        suggestion.text = d_format(compiler, ": %s", search.excuse);
    else
        d_try(compiler, suggest, &suggestion);
    d_fail(compiler, description->position, "D_PDESC_ZERO", "probe description %s does not match any probes%s",
           d_probe_name(compiler, description->fields), suggestion.text);
}

void d_probe_describe(struct d_compiler *compiler, struct d_probe *probe)
{
    if (!probe->described && probe->provider->describe)
        probe->provider->describe(compiler, probe);
    probe->described = true;
}

struct d_hook *d_hook_obtain(struct d_compiler *compiler, const struct d_hook_kind *kind, const char *name)
{
    struct d_hook *hook = map_obtain(&compiler->hooks, name, strlen(name), sizeof(*hook));
    hook->kind = kind;
    hook->name = map_key(hook, NULL);
    return hook;
}

struct d_site *d_hook_add_site(struct d_compiler *compiler, struct d_hook *hook, struct d_probe *probe)
{
    struct d_site *site = D_APPEND(compiler, hook->sites, hook->site_count);
    *site = (struct d_site){.probe = probe, .key = hook->site_count - 1};
    return site;
}

void d_emit_cookie(struct d_compiler *compiler, const struct d_hook *hook, struct d_code *code, int none)
{
    (void)compiler, (void)none;
    if (hook->site_count == 1) {
        d_set(code, R0, 0);
        return;
    }
    d_move(code, R1, R6);
    d_helper(code, BPF_FUNC_get_attach_cookie);
}

void *d_provider_data(struct d_compiler *compiler, const char *name, size_t size)
{
    return map_obtain(&compiler->provider_data, name, strlen(name), size);
}

int d_attachment_advance(const struct d_attachment *attachment, size_t done, size_t total, struct error *error)
{
    if (attachment->compiler->on_progress)
        attachment->compiler->on_progress(done, total);
    return *attachment->interrupted ? error_set(error, "interrupted") : 0;
}

int d_attachment_keep(struct d_attachment *attachment, int descriptor, struct error *error)
{
    if (descriptor < 0)
        return error_system(error, "cannot attach to %s", attachment->hook->name);
    *ARRAY_APPEND(attachment->descriptors, attachment->count) = descriptor;
    return 0;
}
