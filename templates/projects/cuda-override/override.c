/* Refuses GPU allocations of over 1 GiB.
 *
 *     cc -shared -fPIC override.c -o override.so
 *     pycudadbg trace --override override.so train.py
 */
#include <stdio.h>
#include <string.h>

#include "pycudadbg_override.h"

enum { out_of_memory = 2 };

typedef int Allocate(unsigned long long* address, size_t bytes);

static int allocate_a_little(unsigned long long* address, size_t bytes) {
    if (bytes <= (size_t)1 << 30) return ((Allocate*)pycudadbg_original())(address, bytes);
    fprintf(stderr, "override.c: refused %zu bytes\n", bytes);
    return out_of_memory;
}

void* pycudadbg_override(const struct pycudadbg_entry_point* entry_point) {
    return strcmp(entry_point->name, "cuMemAlloc") == 0 ? (void*)allocate_a_little : NULL;
}
