/* Copies between blocks with any strides. Part of loops.c. */
#pragma once

#include <stdlib.h>
#include <string.h>
#ifdef __SSE__
#include <xmmintrin.h>
#endif

#include "codegen/cpu/simd/elementary.h"
#include "codegen/cpu/simd/simd.h"

enum { SHORT_RUN = 8, BAND = 16, MOST_INLINE_BYTES = 512 };

typedef uint32_t word __attribute__((may_alias));

SG_INLINE sg_block transposed(sg_block block) {
    return (sg_block){block.data, block.column, block.row};
}

SG_INLINE char *element(sg_block block, int64_t size, int64_t row, int64_t column) {
    return block.data + (row * block.row + column * block.column) * size;
}

/* Chunks of a constant size, of which the last may overlap the one before. */
SG_INLINE void copy_chunks(int64_t chunk, char *to, const char *from, int64_t bytes) {
    for (int64_t at = 0; at + chunk < bytes; at += chunk) {
        __asm__("" : "+r"(at)); /* or the compiler would turn the loop into a call */
        memmove(to + at, from + at, (size_t)chunk);
    }
    memmove(to + bytes - chunk, from + bytes - chunk, (size_t)chunk);
}

SG_INLINE void move_run(int64_t size, char *to, int64_t to_step, const char *from, int64_t from_step,
                        int64_t count) {
    if (to_step == 1 && from_step == 1) {
        if (count * size >= 16 && count * size <= MOST_INLINE_BYTES)
            copy_chunks(16, to, from, count * size);
        else
            memmove(to, from, (size_t)(count * size));
    } else if (to_step == 1 && from_step == 0) {
        uint64_t value = 0;
        memcpy(&value, from, (size_t)size);
        for (int64_t i = 0; i < count; i++) memcpy(to + i * size, &value, (size_t)size);
    } else {
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * to_step * size, from + i * from_step * size, (size_t)size);
    }
}

/* Four rows and columns, where `to` is adjacent along columns and `from` along rows. */
SG_INLINE void transpose_square(int64_t size, char *to, int64_t to_row, const char *from,
                                int64_t from_column) {
#ifdef __SSE__
    if (size == sizeof(float)) {
        __m128 line[4];
        for (int i = 0; i < 4; i++) line[i] = _mm_loadu_ps((const float *)from + i * from_column);
        _MM_TRANSPOSE4_PS(line[0], line[1], line[2], line[3]);
        for (int i = 0; i < 4; i++) _mm_storeu_ps((float *)to + i * to_row, line[i]);
        return;
    }
#endif
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++)
            memcpy(to + (i * to_row + j) * size, from + (j * from_column + i) * size, (size_t)size);
}

/* Works in bands, so that a cache line on either side is used up while it is at hand. */
SG_INLINE void transpose(int64_t size, sg_block to, sg_block from, int64_t rows, int64_t columns) {
    int64_t whole_rows = rows / 4 * 4, whole_columns = columns / 4 * 4;
    for (int64_t band = 0; band < whole_columns; band += BAND) {
        int64_t end = sg_min(band + BAND, whole_columns);
        for (int64_t r = 0; r < whole_rows; r += 4)
            for (int64_t c = band; c < end; c += 4)
                transpose_square(size, element(to, size, r, c), to.row, element(from, size, r, c),
                                 from.column);
    }
    for (int64_t r = whole_rows; r < rows; r++)
        move_run(size, element(to, size, r, 0), 1, element(from, size, r, 0), from.column, whole_columns);
    for (int64_t c = whole_columns; c < columns; c++)
        move_run(size, element(to, size, 0, c), to.row, element(from, size, 0, c), 1, rows);
}

/* Whether one is adjacent along its columns, and the other along its rows alone. */
SG_INLINE bool crosses(sg_block by_columns, sg_block by_rows) {
    return by_columns.column == 1 && by_rows.row == 1 && llabs(by_rows.column) > 1;
}

/* Between two or three planes and the pixels that interleave them. The compiler vectorises this only because
 * the distances are constants. */
SG_INLINE void move_planes(int plane_count, bool to_pixels, word *restrict pixels, word *restrict planes,
                           int64_t plane, int64_t count) {
    if (to_pixels) {
        for (int64_t i = 0; i < count; i++)
            for (int c = 0; c < plane_count; c++) pixels[plane_count * i + c] = planes[c * plane + i];
    } else {
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            for (int c = 0; c < plane_count; c++) planes[c * plane + i] = pixels[plane_count * i + c];
    }
}

static void interleave(int64_t plane_count, bool to_pixels, word *restrict pixels, word *restrict planes,
                       int64_t plane, int64_t count) {
    if (plane_count == 2)
        move_planes(2, to_pixels, pixels, planes, plane, count);
    else
        move_planes(3, to_pixels, pixels, planes, plane, count);
}

SG_INLINE void move_sized(int64_t size, sg_block to, sg_block from, int64_t rows, int64_t columns) {
    if (to.row == columns * to.column && from.row == columns * from.column) {
        columns *= rows;
        rows = 1;
    }
    bool along_rows = sg_min(rows, columns) < SHORT_RUN ? rows > columns : llabs(to.row) < llabs(to.column);
    if (sg_min(rows, columns) >= 4 && (crosses(to, from) || crosses(from, to)))
        along_rows = crosses(from, to);
    if (along_rows) {
        int64_t swapped = rows;
        rows = columns;
        columns = swapped;
        to = transposed(to);
        from = transposed(from);
    }
    bool to_pixels = to.column == rows;
    sg_block pixels = to_pixels ? to : from, planes = to_pixels ? from : to;
    if (size == sizeof(uint32_t) && (rows == 2 || rows == 3) && pixels.column == rows &&
        crosses(planes, pixels)) {
        interleave(rows, to_pixels, (word *)pixels.data, (word *)planes.data, planes.row, columns);
        return;
    }
    if (rows >= 4 && crosses(to, from)) {
        transpose(size, to, from, rows, columns);
        return;
    }
    for (int64_t r = 0; r < rows; r++)
        move_run(size, element(to, size, r, 0), to.column, element(from, size, r, 0), from.column, columns);
}

static void move(size_t element_size, const sg_block *to, const sg_block *from, int64_t rows,
                 int64_t columns) {
    switch (element_size) {
    case 1: move_sized(1, *to, *from, rows, columns); break;
    case 2: move_sized(2, *to, *from, rows, columns); break;
    case 4: move_sized(4, *to, *from, rows, columns); break;
    default: move_sized(8, *to, *from, rows, columns); break;
    }
}
