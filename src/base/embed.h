/* Builds a text file into the program. */
#pragma once

/*
 * Defines `name` as the file's bytes and a NUL. It is hidden, as on arm64 a local label that is reached through the GOT
 * loses its offset in the section.
 */
#define EMBED(name, path)                                           \
    extern const char name[] __attribute__((visibility("hidden"))); \
    __asm__(".pushsection .rodata." #name ", \"a\"\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection")
