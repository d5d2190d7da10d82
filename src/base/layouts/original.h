/* The bytes of a large weight, as its file had them. While a packed copy can bring them back, their pages
 * belong to the system. They keep their address, and whoever reads them holds or keeps them first.
 *
 * Safe on any thread. Every function takes NULL, which stands for bytes that always stay. */
#pragma once

#include "base/error.h"

typedef struct sg_original sg_original;

/* A copy in another layout, from which every byte can be written again. */
typedef struct sg_backing {
    void (*unpack)(const struct sg_backing *backing, void *bytes);
    const void *layout; /* tells `unpack` where the elements lie */
    size_t layout_bytes;
    const void *packed;
    struct sg_scaled_rows *scales; /* NULL unless the rows were scaled before they were packed */
} sg_backing;

/* Borrows the bytes. They lie in private memory, and nothing else refers to any of them. */
sg_error *sg_original_create(void *bytes, size_t size, sg_original **original);
/* After its backing was withdrawn. */
void sg_original_free(sg_original *original);

/* The bytes are there from now on. */
sg_error *sg_original_keep(sg_original *original);
/* Nothing will read the bytes again, so withdrawing the backing need not bring them back. */
void sg_original_abandon(sg_original *original);

/* The rest need a hold on forks. The bytes are there until every holder has let go. */
void sg_original_hold(sg_original *original);
void sg_original_let_go(sg_original *original);
/* Borrows the backing until it is withdrawn. It is ignored if there is one already. */
void sg_original_back(sg_original *original, const sg_backing *backing);
void sg_original_withdraw(sg_original *original, const sg_backing *backing);
