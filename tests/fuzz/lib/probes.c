/* The seed of the USDT fuzzer, and the process of the compiler's: a tiny program, with notes in both machines' syntax.
 */
#define PROBE(name, semaphore, arguments)                                 \
    __asm__ volatile("1: nop\n"                                           \
                     ".pushsection .note.stapsdt, \"\", \"note\"\n"       \
                     ".balign 4\n"                                        \
                     ".4byte 8, 3f - 2f, 3\n"                             \
                     ".asciz \"stapsdt\"\n"                               \
                     "2: .8byte 1b, base, " semaphore "\n"                \
                     ".asciz \"seed\", \"" name "\", \"" arguments "\"\n" \
                     "3: .balign 4\n"                                     \
                     ".popsection\n")

__attribute__((section(".stapsdt.base"))) const char base = 0;
unsigned short enabled = 1;
volatile long counter = 1;

int start(int count);
int pay(int sum) __asm__("_ZN4shop3payEi");

int pay(int sum)
{
    return sum ? start(sum) : (int)counter;
}

int start(int count)
{
    PROBE("registers", "enabled", "-4@%edi 8@%r9 1@%ah -2@$-5 8f@%xmm0 %rsi");
    PROBE("memory", "0", "8@-16(%rbp) -4@8(%rax,%rcx,4) 8@counter(%rip) 4@4+counter(%rip) 8@counter(,%rdx,8)");
    while (count--)
        counter++;
    PROBE("arm__style", "0", "-4@x0 8@[sp, 24] 4@w1 8@[x2, x3, lsl 3] -8@7 8@[x1, #:lo12:counter]");
    return count;
}
