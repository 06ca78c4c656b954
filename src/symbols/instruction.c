#include "symbols/instruction.h"

#include <elf.h>

int instruction_prepare(u16 machine, struct error *error)
{
    if (machine == EM_X86_64)
        return instruction_prepare_x86(error);
    return machine == EM_AARCH64 ? 0 : error_set(error, "it is not code for x86-64 or arm64");
}

bool instruction_next(struct instruction_reader *reader, struct instruction *instruction)
{
    *instruction = (struct instruction){.address = reader->address, .takes_probe = true};
    if (reader->size == 0 || !(reader->machine == EM_X86_64 ? instruction_decode_x86(reader, instruction)
                                                            : instruction_decode_arm(reader, instruction)))
        return false;
    reader->bytes += instruction->size;
    reader->size -= instruction->size;
    reader->address += instruction->size;
    return true;
}
