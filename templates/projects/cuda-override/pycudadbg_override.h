/* For a library that replaces entry points of the CUDA driver, under `pycudadbg trace --override LIBRARY`. */
#ifndef PYCUDADBG_OVERRIDE_H
#define PYCUDADBG_OVERRIDE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One name can have several ABIs, and the library is asked about each. */
struct pycudadbg_entry_point {
    size_t size;        /* Of this struct. Later releases may add fields at its end. */
    const char* name;   /* With no suffix: "cuMemAlloc". */
    const char* symbol; /* As the program asked for it: "cuMemAlloc_v2", or "cuMemAlloc" from cuGetProcAddress. */
    int cuda_version;   /* As given to cuGetProcAddress, such as 12040. Otherwise 0. */
};

/* You define this. It returns a function with the entry point's signature, or NULL to keep the driver's.
 * It is called before the entry point's first use, perhaps more than once and on any thread. */
__attribute__((visibility("default"))) void* pycudadbg_override(const struct pycudadbg_entry_point* entry_point);

/* Within a replacement, the driver's function that it stands in for. What a replacement calls is not traced. */
__attribute__((visibility("default"))) void* pycudadbg_original(void);

#ifdef __cplusplus
}
#endif

#endif
