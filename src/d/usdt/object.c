/* The object of `dtrace -G`: two bytes and a symbol for each semaphore. No compiler is run. */
#include "d/usdt/declarations.h"

enum {
    SEMAPHORES = 1,
    STACK_NOTE,    /* without it the program would get an executable stack */
    PROPERTY_NOTE, /* without it the program would lose its control-flow protection */
    SYMBOLS,
    NAMES,
    SECTION_COUNT
};

static u32 add_name(struct buffer *names, const char *name)
{
    size_t start = names->length;

    buffer_add(names, name, strlen(name) + 1);
    return start;
}

static void fill_contents(struct buffer contents[SECTION_COUNT], const struct usdt_declarations *set, u16 machine)
{
    u32 features = machine == EM_X86_64 ? GNU_PROPERTY_X86_FEATURE_1_AND : GNU_PROPERTY_AARCH64_FEATURE_1_AND;

    buffer_add(&contents[PROPERTY_NOTE], &(Elf64_Nhdr){4, 16, NT_GNU_PROPERTY_TYPE_0}, sizeof(Elf64_Nhdr));
    buffer_add(&contents[PROPERTY_NOTE], "GNU", 4);
    buffer_add(&contents[PROPERTY_NOTE], (u32[]){features, 4, 3, 0}, 16);
    buffer_repeat(&contents[SYMBOLS], 0, sizeof(Elf64_Sym));
    buffer_char(&contents[NAMES], 0);
    for (size_t i = 0; i < set->count; i++) {
        Elf64_Sym symbol = {.st_name = contents[NAMES].length,
                            .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT),
                            .st_other = STV_HIDDEN,
                            .st_shndx = SEMAPHORES,
                            .st_value = contents[SEMAPHORES].length,
                            .st_size = sizeof(u16)};

        buffer_format(&contents[NAMES], "%s_%s_semaphore%c", set->probes[i].provider, set->probes[i].name, 0);
        buffer_add(&contents[SYMBOLS], &symbol, sizeof(symbol));
        buffer_repeat(&contents[SEMAPHORES], 0, sizeof(u16));
    }
}

void usdt_write_object(struct buffer *out, const struct usdt_declarations *set, u16 machine)
{
    static const char *const names[] = {"", ".probes", ".note.GNU-stack", ".note.gnu.property", ".symtab", ".strtab"};
    struct buffer contents[SECTION_COUNT] = {0};
    Elf64_Shdr sections[SECTION_COUNT] = {
        [SEMAPHORES] = {.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC | SHF_WRITE},
        [STACK_NOTE] = {.sh_type = SHT_PROGBITS},
        [PROPERTY_NOTE] = {.sh_type = SHT_NOTE, .sh_flags = SHF_ALLOC},
        [SYMBOLS] = {.sh_type = SHT_SYMTAB, .sh_link = NAMES, .sh_info = 1, .sh_entsize = sizeof(Elf64_Sym)},
        [NAMES] = {.sh_type = SHT_STRTAB},
    };
    Elf64_Ehdr header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                         .e_type = ET_REL,
                         .e_machine = machine,
                         .e_version = EV_CURRENT,
                         .e_shoff = sizeof(header),
                         .e_ehsize = sizeof(header),
                         .e_shentsize = sizeof(*sections),
                         .e_shnum = SECTION_COUNT,
                         .e_shstrndx = NAMES};
    size_t offset = sizeof(header) + sizeof(sections);

    fill_contents(contents, set, machine);
    for (int i = SEMAPHORES; i < SECTION_COUNT; i++) {
        sections[i].sh_name = add_name(&contents[NAMES], names[i]);
        sections[i].sh_offset = offset;
        sections[i].sh_size = contents[i].length;
        sections[i].sh_addralign = 8;
        buffer_repeat(&contents[i], 0, -contents[i].length % 8);
        offset += contents[i].length;
    }
    buffer_add(out, &header, sizeof(header));
    buffer_add(out, sections, sizeof(sections));
    for (int i = 0; i < SECTION_COUNT; i++) {
        buffer_add(out, contents[i].data, contents[i].length);
        buffer_free(&contents[i]);
    }
}
