#include "abi/plan.h"

#include "abi/rows.h"

/* One more than the register with the MSG_ flags of a call that receives; else 0. */
static u16 receive_flags_slot(const struct abi_call *call, const struct abi_argument *data)
{
    for (size_t i = 0; data->type == &type_data_read && i < call->argument_count; i++)
        if (call->arguments[i].type == &type_message_flags)
            return call->arguments[i].slot + 1;
    return 0;
}

static struct capture capture_of(const struct abi_call *call, const struct abi_argument *argument)
{
    struct capture capture = {
        .method = argument->method,
        .when = argument->when,
        .arg = argument->slot,
        .length_arg = argument->length == NO_ARG ? NO_ARG : call->arguments[argument->length].slot,
        .type = abi_argument_blob(call, argument),
        .size = argument->sized ? 1 : (u16)abi_type_size(argument->type, call->abi),
    };

    if (capture.type == BLOB_DATA_READ || capture.type == BLOB_DATA_WRITTEN)
        capture.size = receive_flags_slot(call, argument);
    return capture;
}

/* What is worth knowing about a call and is not behind any of its arguments. */
static void add_extra_capture(const struct abi_call *call, struct call_plan *plan)
{
    struct capture capture = {CAPTURE_DESCRIPTOR, AT_SUCCESS, NO_ARG, NO_ARG, BLOB_DESCRIPTOR, 1};

    switch (call->id) {
    case CALL_socket:
    case CALL_accept:
    case CALL_accept4:
        break;
    case CALL_bind:
    case CALL_listen:
    case CALL_connect:
        capture.arg = call->arguments[0].slot;
        break;
    case CALL_pipe:
    case CALL_pipe2:
    case CALL_socketpair:
        capture.arg = call->arguments[call->id == CALL_socketpair ? 3 : 0].slot;
        capture.size = 2;
        break;
    case CALL_open:
    case CALL_openat:
    case CALL_openat2:
    case CALL_creat:
    case CALL_open_by_handle_at:
    case CALL_pidfd_getfd:
    case CALL_chdir:
        capture.type = BLOB_REAL_PATH;
        capture.size = call->id != CALL_chdir;
        break;
    case CALL_rt_sigreturn:
        if (strcmp(call->name, "rt_sigreturn") != 0)
            return;
        capture = (struct capture){CAPTURE_FRAME, AT_ENTRY,    NO_ARG,
                                   NO_ARG,        BLOB_SIGSET, abi_architecture(call->abi)->mask_offset};
        break;
    default:
        return;
    }
    plan->captures[plan->capture_count++] = capture;
}

static void plan_of(const struct abi_call *call, struct call_plan *plan)
{
    *plan = (struct call_plan){.argument_count = call->slot_count};
    if (call->packed != NO_ARG) {
        plan->flags |= PLAN_PACKED_ARGS;
        plan->packed_arg = call->packed;
        plan->packed_count = call->slot_count;
        plan->argument_count = call->packed + 1;
    }
    if (call->id == CALL_execve || call->id == CALL_execveat)
        plan->flags |= PLAN_EXEC;
    if (call->id == CALL_prctl)
        plan->flags |= PLAN_UTRACE;
    for (size_t i = 0; i < call->argument_count; i++)
        if (call->arguments[i].when)
            plan->captures[plan->capture_count++] = capture_of(call, &call->arguments[i]);
    add_extra_capture(call, plan);
}

void abi_plan(enum abi_id abi, u32 number, struct call_plan *plan)
{
    const struct abi_call *call = abi_call(abi, number);

    if (!call) {
        *plan = (struct call_plan){.argument_count = ABI_ARGUMENT_LIMIT};
        return;
    }
    plan_of(call, plan);
    if (call->variant_count) {
        plan->selector_arg = call->arguments[call->selector].slot;
        plan->selector_mask = call->selector_mask;
    }
}

bool abi_plan_variant(enum abi_id abi, u32 number, size_t index, u32 *selector, struct call_plan *plan)
{
    const struct abi_call *call = abi_call(abi, number);

    if (!call || index >= call->variant_count)
        return false;
    *selector = call->variants[index].selector_value;
    plan_of(&call->variants[index], plan);
    return true;
}
