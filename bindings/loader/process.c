/* What the kernel gives the process. */
#include "audit.h"
#include <unistd.h>

char **arguments, **environment;

/* glibc passes a library's constructors what it passes to `main`. */
__attribute__((constructor)) static void keep_arguments(int count, char **values, char **variables) {
    (void)count;
    arguments = values, environment = variables;
}

const char *variable(const char *name) {
    for (char **entry = environment; *entry; entry++) {
        const char *rest = after(*entry, name);
        if (rest && *rest == '=') return rest + 1;
    }
    return "";
}

size_t auxiliary(size_t type) {
    char **end = environment;
    while (*end) end++;
    for (const ElfW(auxv_t) *entry = (const void *)(end + 1); entry->a_type != AT_NULL; entry++)
        if (entry->a_type == type) return entry->a_un.a_val;
    return 0;
}

long system_call(long number, long first, long second, long third, long fourth) {
#if defined __x86_64__
    register long r10 __asm__("r10") = fourth;
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third), "r"(r10) : "rcx", "r11", "memory");
    return number;
#elif defined __aarch64__
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = first, x1 __asm__("x1") = second;
    register long x2 __asm__("x2") = third, x3 __asm__("x3") = fourth;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
#else
    return syscall(number, first, second, third, fourth);
#endif
}
