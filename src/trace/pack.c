#include "trace/pack.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "records are little-endian");

/* The fields that change most come first, so that their mask takes one byte. */
enum changed {
    CHANGED_TIME = 1 << 0,
    CHANGED_WORD = 1 << 1, /* PACK_WORDS bits */
    CHANGED_SHAPE = 1 << 7,
    CHANGED_IDS = 1 << 8,
    CHANGED_SEQUENCE = 1 << 9,
    CHANGED_CODE = 1 << 10,
    CHANGED_LIMIT = 1 << 11,
};

static inline u64 load(const void *base, size_t offset)
{
    u64 word;

    memcpy(&word, (const char *)base + offset, sizeof(word));
    return word;
}

static inline size_t words_in(size_t size)
{
    return MINIMUM((size - sizeof(struct record)) / sizeof(u64), (size_t)PACK_WORDS);
}

static inline u8 *put_difference(u8 *to, u64 difference)
{
    u64 value = difference << 1 ^ (u64)((s64)difference >> 63);

    for (; value >= 0x80; value >>= 7)
        *to++ = (u8)(value | 0x80);
    *to++ = (u8)value;
    return to;
}

static inline const u8 *get_number(const u8 *from, u64 *number)
{
    u64 value = *from & 0x7f;

    for (int shift = 7; *from++ & 0x80 && shift < 64; shift += 7)
        value |= (u64)(*from & 0x7f) << shift;
    *number = value;
    return from;
}

static inline const u8 *add_difference(const u8 *from, u64 *field)
{
    u64 value;

    from = get_number(from, &value);
    *field += value >> 1 ^ -(value & 1);
    return from;
}

static inline u8 choose_slot(const struct record *record)
{
    u32 type = record->kind == RECORD_BLOB ? ((const struct record_blob *)record)->type : 0;
    u32 mixed = (record->tid * 0x01000193U + record->code) * 0x2f0b4c47U + (type << 8 | record->kind);

    return (u8)(mixed * 0x9e3779b1U >> 24);
}

u8 *pack_record(struct pack_state *state, u8 *to, const struct record *record)
{
    u8 index = choose_slot(record);
    struct pack_slot *slot = &state->slots[index];
    u32 *sequence = &state->sequences[(u8)record->tid];
    u64 shape = load(record, 0) - slot->shape, ids = load(record, 8) - slot->ids, code = record->code - slot->code;
    s32 jump = (s32)(record->sequence - *sequence - 1);
    u32 changed = 0;

    *to++ = index;
    u8 *mask = to++;
    if (UNLIKELY(shape | ids | code | (u32)jump)) {
        changed = (shape ? CHANGED_SHAPE : 0) | (ids ? CHANGED_IDS : 0) | (jump ? CHANGED_SEQUENCE : 0) |
                  (code ? CHANGED_CODE : 0);
        *to++ = (u8)(changed >> 7);
        changed = 0x80;
        to = shape ? put_difference(to, shape) : to;
        to = ids ? put_difference(to, ids) : to;
        to = jump ? put_difference(to, (u64)(s64)jump) : to;
        to = code ? put_difference(to, code) : to;
        slot->shape += shape;
        slot->ids += ids;
        slot->code += code;
    }
    if (!(record->flags & RECORD_UNSEQUENCED))
        *sequence = record->sequence;
    if (record->time != state->time) {
        changed |= CHANGED_TIME;
        to = put_difference(to, record->time - state->time);
        state->time = record->time;
    }
    size_t words = words_in(record->size), done = sizeof(*record) + words * sizeof(u64), size = record->size;
    for (size_t i = 0; i < words; i++) {
        u64 word = load(record + 1, i * sizeof(u64));

        if (word != slot->words[i]) {
            changed |= CHANGED_WORD << i;
            to = put_difference(to, word - slot->words[i]);
            slot->words[i] = word;
        }
    }
    *mask = (u8)changed;
    if (size - done == 1)
        *to = ((const u8 *)record)[done];
    else if (size > done)
        memcpy(to, (const u8 *)record + done, size - done);
    return to + size - done;
}

const u8 *unpack_record(struct pack_state *state, const u8 *from, const u8 *end, struct record *record)
{
    struct pack_slot *slot = &state->slots[*from++];
    u64 changed, jump = 0;

    from = get_number(from, &changed);
    if (UNLIKELY(changed >= CHANGED_SHAPE)) {
        if (changed >= CHANGED_LIMIT)
            return NULL;
        from = changed & CHANGED_SHAPE ? add_difference(from, &slot->shape) : from;
        from = changed & CHANGED_IDS ? add_difference(from, &slot->ids) : from;
        from = changed & CHANGED_SEQUENCE ? add_difference(from, &jump) : from;
        from = changed & CHANGED_CODE ? add_difference(from, &slot->code) : from;
    }
    from = changed & CHANGED_TIME ? add_difference(from, &state->time) : from;
    for (u32 left = changed / CHANGED_WORD % (1 << PACK_WORDS); left; left &= left - 1)
        from = add_difference(from, &slot->words[__builtin_ctz(left)]);

    size_t size = (u16)slot->shape;
    if (size < sizeof(*record) || from > end)
        return NULL;
    size_t done = sizeof(*record) + words_in(size) * sizeof(u64);
    if (size - done > (size_t)(end - from))
        return NULL;
    memcpy(record, slot, 2 * sizeof(u64));
    u32 *sequence = &state->sequences[(u8)record->tid];
    record->time = state->time;
    record->sequence = *sequence + 1 + (u32)jump;
    record->code = (u32)slot->code;
    if (!(record->flags & RECORD_UNSEQUENCED))
        *sequence = record->sequence;
    memcpy(record + 1, slot->words, sizeof(slot->words));
    if (size > done)
        memcpy((u8 *)record + done, from, size - done);
    return from + size - done;
}
