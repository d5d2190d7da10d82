/* Device and pinned memory. An allocation lies between two inaccessible pages, as near to the second as its
 * alignment allows, and the slack on both sides holds a pattern that must survive. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shim.h"

enum { ALIGNMENT = 256, GUARD = 0xA5, POISON_AT_MOST = 1 << 28 };

typedef struct allocation {
    struct allocation *next;
    unsigned char *pages, *data;
    size_t page_bytes, bytes;
    bool pinned;
} allocation;

static allocation *allocations;
static size_t device_bytes;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static size_t round_up(size_t size, size_t multiple) {
    return (size + multiple - 1) / multiple * multiple;
}

static CUresult allocate(size_t bytes, bool pinned, unsigned char **data) {
    SHIM_NEED_CONTEXT();
    SHIM_TRY(shim_fault(false));
    SHIM_TRY(shim_check_captures("an allocation"));
    if (bytes == 0) return shim_fail(CUDA_ERROR_INVALID_VALUE, "an allocation of no bytes");
    size_t page = (size_t)getpagesize(), page_bytes = round_up(bytes, page);
    size_t limit = (size_t)shim_setting("SYMGRAPH_SHIM_MEMORY", INT64_MAX);
    pthread_mutex_lock(&lock);
    unsigned char *mapping = MAP_FAILED;
    if (pinned || device_bytes + bytes <= limit)
        mapping =
            mmap(NULL, page_bytes + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping != MAP_FAILED) {
        unsigned char *pages = mapping + page;
        if (mprotect(pages, page_bytes, PROT_READ | PROT_WRITE) != 0) abort();
        /* A forked child has neither kind. */
        if (madvise(mapping, page_bytes + 2 * page, MADV_DONTFORK) != 0) abort();
        *data = pages + page_bytes - round_up(bytes, ALIGNMENT);
        memset(pages, GUARD, page);
        memset(pages + page_bytes - page, GUARD, page);
        /* A huge allocation is left untouched, so that it costs only the pages that a test uses. */
        if (bytes <= POISON_AT_MOST) memset(*data, SHIM_POISON, bytes);
        allocation *made = SHIM_NEW(allocation, 1);
        *made = (allocation){allocations, pages, *data, page_bytes, bytes, pinned};
        allocations = made;
        if (!pinned) device_bytes += bytes;
    }
    pthread_mutex_unlock(&lock);
    return mapping == MAP_FAILED ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

static bool is_guard(const unsigned char *begin, const unsigned char *end) {
    return begin == end || (*begin == GUARD && memcmp(begin, begin + 1, (size_t)(end - begin) - 1) == 0);
}

static CUresult check_guards(const allocation *block) {
    if (is_guard(block->pages, block->data) &&
        is_guard(block->data + block->bytes, block->pages + block->page_bytes))
        return CUDA_SUCCESS;
    return shim_fail(CUDA_ERROR_ILLEGAL_ADDRESS, "a write outside an allocation of %zu bytes", block->bytes);
}

/* The real driver may wait for all streams first, but does not promise to. */
static CUresult release(uintptr_t address, bool pinned) {
    SHIM_NEED_CONTEXT();
    SHIM_TRY(shim_check_captures("freeing memory"));
    pthread_mutex_lock(&lock);
    allocation **link = &allocations;
    while (*link && ((uintptr_t)(*link)->data != address || (*link)->pinned != pinned)) link = &(*link)->next;
    allocation *block = *link;
    if (block) *link = block->next;
    if (block && !pinned) device_bytes -= block->bytes;
    pthread_mutex_unlock(&lock);
    if (!block)
        return address ? shim_fail(CUDA_ERROR_INVALID_VALUE, "freeing what is not allocated") : CUDA_SUCCESS;
    CUresult result = check_guards(block);
    size_t page = (size_t)getpagesize();
    munmap(block->pages - page, block->page_bytes + 2 * page);
    free(block);
    return result;
}

/* Zeroed if no allocation holds the range. */
static allocation find(CUdeviceptr address, size_t bytes) {
    pthread_mutex_lock(&lock);
    const allocation *block = allocations;
    while (block &&
           (address < (uintptr_t)block->data || address + bytes > (uintptr_t)block->data + block->bytes))
        block = block->next;
    allocation found = block ? *block : (allocation){0};
    pthread_mutex_unlock(&lock);
    return found;
}

bool shim_allocated(const void *address) {
    return find((uintptr_t)address, 1).data;
}

CUresult shim_check_range(CUdeviceptr address, size_t bytes) {
    if (find(address, bytes).data || bytes == 0) return CUDA_SUCCESS;
    return shim_fail(CUDA_ERROR_INVALID_VALUE, "%zu bytes at %llx are not in one allocation", bytes, address);
}

CUresult shim_check_guards(void) {
    CUresult result = CUDA_SUCCESS;
    pthread_mutex_lock(&lock);
    for (const allocation *block = allocations; block && !result; block = block->next)
        result = check_guards(block);
    pthread_mutex_unlock(&lock);
    return result;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize) {
    unsigned char *data = NULL;
    SHIM_TRY(allocate(bytesize, false, &data));
    *dptr = (uintptr_t)data;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr dptr) {
    return release(dptr, false);
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags) {
    (void)Flags;
    return allocate(bytesize, true, (unsigned char **)pp);
}

CUresult cuMemFreeHost(void *p) {
    return release((uintptr_t)p, true);
}

/* Memory that the driver does not know gets zeros. */
CUresult cuPointerGetAttributes(unsigned numAttributes, CUpointer_attribute *attributes, void **data,
                                CUdeviceptr ptr) {
    allocation block = find(ptr, 1);
    for (unsigned i = 0; i < numAttributes; i++) {
        if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            *(unsigned *)data[i] = !block.data ? 0 : block.pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
            *(CUdeviceptr *)data[i] = (uintptr_t)block.data;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
            *(size_t *)data[i] = block.bytes;
        else
            return shim_fail(CUDA_ERROR_NOT_SUPPORTED, "pointer attribute %d", attributes[i]);
    }
    return CUDA_SUCCESS;
}
