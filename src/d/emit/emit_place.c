/*
 * Loads and stores. A place is part of a variable, which the verifier can see, or is at an address, which it cannot.
 * Its keys and subscripts are evaluated once, into temporaries; only then is the variable looked up, so that no pointer
 * into a map has to survive the evaluation of anything.
 */
#include "d/emit/emit.h"
#include "d/lower.h"

enum {
    WORD = sizeof(u64)
};

struct place {
    const struct d_type *type;
    struct d_variable *variable;
    bool is_whole; /* the variable, not a part of it */
    s32 key;       /* these three are temporaries, or 0 */
    s32 address;
    s32 index; /* bytes to add to the offset */
    u64 offset;
    unsigned size; /* of a scalar's load or store */
    unsigned bit_shift, bit_width;
};

static void add_index(struct d_emitter *emitter, struct place *place, const struct d_node *node)
{
    struct d_code *code = emitter->code;
    int good = d_label(code);
    d_emit_value(emitter, node->right);
    d_set(code, R1, node->left->type->count);
    d_if_register(code, R0, BPF_JLT, R1, good);
    d_raise(emitter, D_FAULT_INDEX, R0);
    d_place(code, good);
    d_set(code, R1, node->type->size);
    d_alu_register(code, BPF_MUL, R0, R1);
    if (place->index) {
        d_load(code, WORD, R1, R7, place->index);
        d_alu_register(code, BPF_ADD, R0, R1);
    }
    place->index = d_spill(emitter);
}

static void add_member(struct place *place, const struct d_member *member)
{
    u64 unit = member->bit_width ? member->type->size * 8 : 8;
    if (member->bit_width && member->bit_offset % unit + member->bit_width > unit) {
        unit = 8; /* in a packed struct */
        place->size = WORD;
    }
    place->bit_shift = member->bit_offset % unit;
    place->bit_width = member->bit_width;
    place->offset += (member->bit_offset - place->bit_shift) / 8;
}

static struct place prepare(struct d_emitter *emitter, const struct d_node *node)
{
    struct place place = {0};
    if (node->kind == D_NODE_MEMBER || node->kind == D_NODE_INDEX)
        place = prepare(emitter, node->left);
    place.type = node->type;
    place.size = node->type->size;
    place.is_whole = node->kind == D_NODE_VARIABLE;

    if (node->kind == D_NODE_MEMBER) {
        add_member(&place, &node->member);
    } else if (node->kind == D_NODE_INDEX && node->right->kind == D_NODE_INTEGER) {
        place.offset += node->right->value * node->type->size;
    } else if (node->kind == D_NODE_INDEX) {
        add_index(emitter, &place, node);
    } else if (node->kind == D_NODE_VARIABLE) {
        struct d_variable *variable = place.variable = node->variable;
        variable->last_user = emitter->hook;
        if (variable->storage == D_IN_TABLE) {
            place.key = d_emit_key(emitter, node, &variable->keys, variable->table);
            d_store_constant(emitter->code, WORD, R7, place.key, (s32)variable->id);
        }
    } else {
        d_emit_value(emitter, node->kind == D_NODE_DEREFERENCE ? node->left : node);
        place.address = d_spill(emitter);
    }
    return place;
}

static void complete_key(struct d_emitter *emitter, const struct place *place, bool create, int missing)
{
    if (place->variable->scope != D_THREAD)
        return;
    d_set(emitter->code, R2, create);
    d_runtime(emitter, "d_thread_serial", 1);
    d_if(emitter->code, R0, BPF_JEQ, 0, missing);
    d_store(emitter->code, WORD, R7, place->key + (s32)sizeof(struct d_key_header), R0);
}

/* R8 = a pointer to a place in a variable. Jumps to `missing` if the variable has no storage and gets none. */
static void locate(struct d_emitter *emitter, const struct place *place, bool create, int missing)
{
    struct d_code *code = emitter->code;
    const struct d_variable *variable = place->variable;
    s32 offset = (s32)(variable->offset + place->offset);
    if (variable->storage == D_IN_DATA) {
        d_set_data(code, R8, offset);
    } else if (variable->storage == D_IN_FRAME) {
        d_point(code, R8, R7, offset);
    } else if (variable->storage == D_IN_TASK) {
        d_helper(code, BPF_FUNC_get_current_task_btf);
        d_move(code, R2, R0);
        d_set_map(code, R1, D_MAP_TASKS);
        d_set(code, R3, 0);
        d_set(code, R4, create ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0);
        d_helper(code, BPF_FUNC_task_storage_get);
    } else {
        complete_key(emitter, place, create, missing);
        if (create)
            d_table_obtain(emitter, variable->table, place->key);
        else
            d_table_call(emitter, BPF_FUNC_map_lookup_elem, variable->table, place->key);
    }
    if (variable->storage >= D_IN_TASK) {
        d_if(code, R0, BPF_JEQ, 0, missing);
        d_point(code, R8, R0, offset);
    }
    if (place->index) {
        d_load(code, WORD, R1, R7, place->index);
        d_if(code, R1, BPF_JGT, (s32)(variable->size - place->offset - place->size), missing);
        d_alu_register(code, BPF_ADD, R8, R1);
    }
}

/* R0 = the address of a place that is not in a variable. */
static void compute_address(struct d_emitter *emitter, const struct place *place)
{
    d_load(emitter->code, WORD, R0, R7, place->address);
    if (place->offset) {
        d_set(emitter->code, R1, place->offset);
        d_alu_register(emitter->code, BPF_ADD, R0, R1);
    }
    if (place->index) {
        d_load(emitter->code, WORD, R1, R7, place->index);
        d_alu_register(emitter->code, BPF_ADD, R0, R1);
    }
}

/* A string variable's last word is 1 for NULL; but a thread's variables start as zeros and as NULL, so theirs is 0. */
static s32 null_mark(const struct d_variable *variable)
{
    return variable->storage != D_IN_TASK;
}

static bool is_string_variable(const struct place *place)
{
    return place->is_whole && place->type->kind == D_STRING;
}

static void take_address(struct d_emitter *emitter, const struct place *place)
{
    struct d_code *code = emitter->code;
    if (!place->variable) {
        compute_address(emitter, place);
        return;
    }
    int missing = d_label(code), end = d_label(code);
    locate(emitter, place, false, missing);
    if (is_string_variable(place)) {
        d_load(code, WORD, R1, R8, (s32)place->variable->size - WORD);
        d_if(code, R1, BPF_JEQ, null_mark(place->variable), missing);
    }
    d_store(code, WORD, R7, D_FRAME(spare), R8);
    d_goto(code, end);
    d_place(code, missing);
    if (is_string_variable(place))
        d_set(code, R1, 0);
    else
        d_set_data(code, R1, emitter->compiler->layout.zeros_offset);
    d_store(code, WORD, R7, D_FRAME(spare), R1);
    d_place(code, end);
    d_load(code, WORD, R0, R7, D_FRAME(spare));
}

static void read_address(struct d_emitter *emitter, const struct place *place)
{
    struct d_code *code = emitter->code;
    int good = d_label(code), has_base = d_label(code);
    compute_address(emitter, place);
    d_move(code, R8, R0);
    if (emitter->compiler->uses_scratch) {
        d_move(code, R2, R8);
        d_set(code, R3, place->size);
        d_runtime_checked(emitter, "d_check_range", 2);
    }
    d_point(code, R1, R7, D_FRAME(spare));
    d_set(code, R2, place->size);
    d_move(code, R3, R8);
    d_helper(code, BPF_FUNC_probe_read_kernel);
    d_if(code, R0, BPF_JEQ, 0, good);

    /* A member of NULL is reported as NULL. */
    d_load(code, WORD, R1, R7, place->address);
    d_if(code, R1, BPF_JNE, 0, has_base);
    d_set(code, R8, 0);
    d_place(code, has_base);
    d_raise(emitter, D_FAULT_ADDRESS, R8);
    d_place(code, good);
    d_load(code, place->size, R0, R7, D_FRAME(spare));
}

/* R0 = the bytes that hold a scalar. */
static void read_unit(struct d_emitter *emitter, const struct place *place)
{
    struct d_code *code = emitter->code;
    if (!place->variable) {
        read_address(emitter, place);
        return;
    }
    int missing = d_label(code), end = d_label(code);
    locate(emitter, place, false, missing);
    if (!code->labels[missing].is_used) {
        d_load(code, place->size, R0, R8, 0);
        return;
    }
    d_goto(code, end);
    d_place(code, missing);
    d_set_data(code, R8, emitter->compiler->layout.zeros_offset);
    d_place(code, end);
    d_load(code, place->size, R0, R8, 0);
}

/* Turns R0, which has a scalar `shift` bits up, into its value. */
static void extract(struct d_code *code, const struct place *place, unsigned shift)
{
    if (!place->bit_width) {
        d_extend(code, R0, place->type->size, place->type->is_signed);
        return;
    }
    d_alu(code, BPF_LSH, R0, (s32)((64 - shift - place->bit_width) % 64));
    d_alu(code, place->type->is_signed ? BPF_ARSH : BPF_RSH, R0, 64 - (s32)place->bit_width);
}

static void read_scalar(struct d_emitter *emitter, const struct place *place)
{
    read_unit(emitter, place);
    if (place->bit_width || place->type->is_signed)
        extract(emitter->code, place, place->bit_shift);
}

void d_emit_address(struct d_emitter *emitter, const struct d_node *node)
{
    struct place place = prepare(emitter, node);
    take_address(emitter, &place);
}

void d_emit_load(struct d_emitter *emitter, const struct d_node *node)
{
    struct place place = prepare(emitter, node);
    if (d_is_scalar(node->type))
        read_scalar(emitter, &place);
    else
        take_address(emitter, &place);
}

/* Stores `size` bytes from a temporary. A store that finds no room is counted, and the clause goes on. */
static void write_bytes(struct d_emitter *emitter, const struct place *place, s32 value, u32 size)
{
    struct d_code *code = emitter->code;
    if (!place->variable) {
        compute_address(emitter, place);
        d_move(code, R3, R0);
        d_frame_address(emitter, value);
        d_move(code, R2, R0);
        d_set(code, R4, size);
        d_runtime_checked(emitter, "d_store", 3);
        return;
    }
    int full = d_label(code), end = d_label(code);
    if (place->is_whole && place->key) {
        complete_key(emitter, place, true, full);
        d_point(code, R3, R7, value);
        d_set(code, R4, BPF_ANY);
        d_table_call(emitter, BPF_FUNC_map_update_elem, place->variable->table, place->key);
        d_if(code, R0, BPF_JNE, 0, full);
    } else if (size <= WORD && (size & (size - 1)) == 0 && size > 0) {
        locate(emitter, place, true, full);
        d_load(code, size, R0, R7, value);
        d_store(code, size, R8, 0, R0);
    } else {
        locate(emitter, place, true, full);
        d_move(code, R1, R8);
        d_set(code, R2, size);
        d_point(code, R3, R7, value);
        d_helper(code, BPF_FUNC_probe_read_kernel);
    }
    if (code->labels[full].is_used) {
        d_goto(code, end);
        d_place(code, full);
        d_count_drop(emitter, D_DROP_VARIABLE);
        d_place(code, end);
    }
}

/* Stores 0 or NULL in a whole variable. That frees it, if it is dynamic, and never allocates. */
static void clear_variable(struct d_emitter *emitter, const struct place *place)
{
    struct d_code *code = emitter->code;
    int end = d_label(code);
    if (place->key) {
        complete_key(emitter, place, false, end);
        d_table_call(emitter, BPF_FUNC_map_delete_elem, place->variable->table, place->key);
    } else if (is_string_variable(place)) {
        locate(emitter, place, false, end);
        d_store_constant(code, WORD, R8, (s32)place->variable->size - WORD, null_mark(place->variable));
    } else {
        locate(emitter, place, false, end);
        for (u32 at = 0; at < place->variable->size; at += WORD)
            d_store_constant(code, WORD, R8, (s32)at, 0);
    }
    d_place(code, end);
}

/* A temporary that can be given to the kernel as the place's value. */
static s32 value_temporary(struct d_emitter *emitter, const struct place *place, u32 size)
{
    return d_temporary(emitter, place->key ? MAXIMUM(size, place->variable->table->value_size) : size);
}

/* Merges R0 into the bits around a bit-field, which are in R1. */
static void insert_bits(struct d_code *code, const struct place *place)
{
    d_alu(code, BPF_LSH, R0, (s32)place->bit_shift);
    d_alu_register(code, BPF_XOR, R0, R1);
    d_set(code, R2, ~0ULL >> (64 - place->bit_width) << place->bit_shift);
    d_alu_register(code, BPF_AND, R0, R2);
    d_alu_register(code, BPF_XOR, R0, R1);
}

/* Stores R0, and leaves there the value that the place now has. */
static void write_scalar(struct d_emitter *emitter, const struct place *place)
{
    struct d_code *code = emitter->code;
    s32 value = value_temporary(emitter, place, WORD), unit = value;
    int zero = d_label(code), end = d_label(code);
    extract(code, place, 0);
    d_store(code, WORD, R7, value, R0);
    bool is_dynamic = place->variable && place->is_whole && place->variable->storage >= D_IN_TASK;
    if (is_dynamic)
        d_if(code, R0, BPF_JEQ, 0, zero);
    if (place->bit_width) {
        read_unit(emitter, place);
        d_move(code, R1, R0);
        d_load(code, WORD, R0, R7, value);
        insert_bits(code, place);
        unit = d_spill(emitter);
    }
    write_bytes(emitter, place, unit, place->size);
    if (is_dynamic) {
        d_goto(code, end);
        d_place(code, zero);
        clear_variable(emitter, place);
        d_place(code, end);
    }
    d_load(code, WORD, R0, R7, value);
}

/* Copies the string whose address is in a temporary; NULL becomes the empty string. */
static void copy_string(struct d_emitter *emitter, s32 address, s32 copy, u32 size, int if_null)
{
    struct d_code *code = emitter->code;
    d_load(code, WORD, R8, R7, address);
    d_if(code, R8, BPF_JEQ, 0, if_null);
    d_point(code, R1, R7, copy);
    d_set(code, R2, MINIMUM(size, emitter->compiler->layout.string_size));
    d_move(code, R3, R8);
    d_helper(code, BPF_FUNC_probe_read_kernel_str);
    d_check_read(emitter);
}

static void write_string(struct d_emitter *emitter, const struct place *place, s32 address)
{
    struct d_code *code = emitter->code;
    u32 size = place->is_whole ? place->variable->size : place->size;
    s32 copy = value_temporary(emitter, place, size);
    int null = d_label(code), end = d_label(code);
    if (!place->is_whole)
        d_zero(emitter, copy, size);
    copy_string(emitter, address, copy, size, null);
    if (!place->is_whole) {
        d_place(code, null);
        write_bytes(emitter, place, copy, size);
        return;
    }
    d_store_constant(code, WORD, R7, copy + (s32)size - WORD, !null_mark(place->variable));
    write_bytes(emitter, place, copy, size);
    d_goto(code, end);
    d_place(code, null);
    clear_variable(emitter, place);
    d_place(code, end);
}

static void write_bulk(struct d_emitter *emitter, const struct place *place, s32 address)
{
    struct d_code *code = emitter->code;
    s32 copy = value_temporary(emitter, place, place->size);
    d_load(code, WORD, R8, R7, address);
    d_point(code, R1, R7, copy);
    d_set(code, R2, place->size);
    d_move(code, R3, R8);
    d_helper(code, BPF_FUNC_probe_read_kernel);
    d_check_read(emitter);
    write_bytes(emitter, place, copy, place->size);
}

/* Counting in a global variable from many CPUs loses nothing. */
static void add_atomically(struct d_emitter *emitter, const struct d_node *node, const struct place *place)
{
    struct d_code *code = emitter->code;
    d_emit_value(emitter, node->condition);
    d_set_data(code, R8, place->variable->offset + place->offset);
    d_move(code, R1, R0);
    d_atomic(code, place->size, BPF_ADD | BPF_FETCH, R8, 0, R0);
    if (!node->postfix)
        d_alu_register(code, BPF_ADD, R0, R1);
    extract(code, place, 0);
}

static void emit_update(struct d_emitter *emitter, const struct d_node *node)
{
    struct place place = prepare(emitter, node->left);
    bool is_plain_global = place.variable && place.variable->storage == D_IN_DATA && !place.index && !place.bit_width;
    if (node->condition && is_plain_global && place.size >= sizeof(u32) && place.offset % place.size == 0) {
        add_atomically(emitter, node, &place);
        return;
    }
    read_scalar(emitter, &place);
    s32 old = d_spill(emitter);
    node->binding->offset = old;
    d_emit_value(emitter, node->right);
    write_scalar(emitter, &place);
    if (node->postfix)
        d_load(emitter->code, WORD, R0, R7, old);
}

void d_emit_assignment(struct d_emitter *emitter, const struct d_node *node)
{
    if (node->binding) {
        emit_update(emitter, node);
        return;
    }
    d_emit_value(emitter, node->right);
    s32 value = d_spill(emitter);
    struct place place = prepare(emitter, node->left);
    if (place.variable && place.is_whole && node->right->kind == D_NODE_INTEGER && node->right->value == 0) {
        clear_variable(emitter, &place);
    } else if (d_is_scalar(node->type)) {
        d_load(emitter->code, WORD, R0, R7, value);
        write_scalar(emitter, &place);
        return;
    } else if (node->type->kind == D_STRING) {
        write_string(emitter, &place, value);
    } else {
        write_bulk(emitter, &place, value);
    }
    d_load(emitter->code, WORD, R0, R7, value);
}

void d_emit_composition(struct d_emitter *emitter, const struct d_node *node)
{
    struct d_code *code = emitter->code;
    s32 whole = d_temporary(emitter, node->type->size + WORD);
    u32 top = emitter->top;
    d_zero(emitter, whole, node->type->size);
    for (size_t i = 0; i < node->count; i++, emitter->top = top) {
        const struct d_node *part = node->items[i];
        struct place place = {.type = part->type, .size = part->type->size};
        add_member(&place, &part->member);
        s32 offset = whole + (s32)place.offset;
        if (part->right->type->kind == D_STRING) {
            int null = d_label(code);
            d_emit_value(emitter, part->right);
            copy_string(emitter, d_spill(emitter), offset, place.size, null);
            d_place(code, null);
        } else if (d_is_scalar(part->type)) {
            d_emit_value(emitter, part->right);
            if (place.bit_width) {
                d_load(code, place.size, R1, R7, offset);
                insert_bits(code, &place);
            }
            d_store(code, place.size, R7, offset, R0);
        } else {
            d_emit_into(emitter, part->right, offset, place.size, false);
        }
    }
    d_frame_address(emitter, whole);
}
