// The guest side of tests/arm.py: a Linux program with no libc that calls the functions it is asked to.
// FUNCTIONS lists their names. Descriptor 0 brings requests of 64-bit words, and 1 takes the replies.
#include <stddef.h>

typedef long function(long, long, long, long, long, long, long, long);
extern function FUNCTIONS;
static function *const functions[] = {FUNCTIONS};

enum { READ = 63, WRITE = 64, EXIT = 94, MMAP = 222, READ_AND_WRITE = 3, SHARED_AND_FIXED = 0x11 };

static long system_call(long number, long a, long b, long c, long d, long e) {
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c,
                     x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = 0;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
}

// Compilers call these two for copies and loops of their own choosing; `volatile` keeps them from doing so here.
__attribute__((weak)) void *memcpy(void *to, const void *from, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) ((volatile char *)to)[i] = ((const char *)from)[i];
    return to;
}

__attribute__((weak)) void *memset(void *to, int value, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) ((volatile char *)to)[i] = (char)value;
    return to;
}

// The first request is the shared memory's address, size and descriptor, and its reply the functions' addresses.
// Each later one is a function's address and eight arguments, and its reply what the function returned.
void _start(void) {
    long words[9];
    system_call(READ, 0, (long)words, 3 * sizeof(long), 0, 0);
    if (system_call(MMAP, words[0], words[1], READ_AND_WRITE, SHARED_AND_FIXED, words[2]) != words[0])
        system_call(EXIT, 1, 0, 0, 0, 0);
    system_call(WRITE, 1, (long)functions, sizeof functions, 0, 0);
    while (system_call(READ, 0, (long)words, sizeof words, 0, 0) == sizeof words) {
        long reply = ((function *)words[0])(words[1], words[2], words[3], words[4], words[5], words[6], words[7],
                                            words[8]);
        system_call(WRITE, 1, (long)&reply, sizeof reply, 0, 0);
    }
    system_call(EXIT, 0, 0, 0, 0, 0);
}
