/* A template (see loops.c): the matrix product. A panel of b, two vectors wide, is packed into the L1 cache,
 * and rows of a pass over it six at a time with their sums in registers. */

typedef RING OF_LANE(vector) __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(RING)), may_alias));

#define VECTOR OF_LANE(vector)
#define VECTOR_WIDTH ((int64_t)(VECTOR_BYTES / sizeof(RING)))
#define PANEL_WIDTH (2 * VECTOR_WIDTH)
#define PANEL_DEPTH ((int64_t)(16384 / (2 * VECTOR_BYTES)))
#define TILE_ROWS 6
#define BAND_ROWS 192 /* of a, which stay in the L2 cache while the panels pass */
#define DOT_COLUMNS 4

SG_INLINE void OF_LANE(multiply_tile)(int rows, const sg_product *tile) {
    const RING *a = (const RING *)tile->a.data, *b = (const RING *)tile->b.data;
    int64_t a_row = tile->a.row, a_column = tile->a.column, b_row = tile->b.row, depth = tile->k;
    VECTOR left[TILE_ROWS] = {0}, right[TILE_ROWS] = {0};
    for (int64_t k = 0; k < depth; k++) {
        VECTOR b_left = *(const VECTOR *)(b + k * b_row),
               b_right = *(const VECTOR *)(b + k * b_row + VECTOR_WIDTH);
#pragma GCC unroll 6
        for (int r = 0; r < rows; r++) {
            RING factor = a[r * a_row + k * a_column];
            left[r] += b_left * factor;
            right[r] += b_right * factor;
        }
    }
#pragma GCC unroll 6
    for (int r = 0; r < rows; r++) {
        RING *c = (RING *)tile->c.data + r * tile->c.row;
        if (tile->n == PANEL_WIDTH) {
            if (tile->adds) {
                left[r] += *(VECTOR *)c;
                right[r] += *(VECTOR *)(c + VECTOR_WIDTH);
            }
            *(VECTOR *)c = left[r];
            *(VECTOR *)(c + VECTOR_WIDTH) = right[r];
        } else {
            RING sums[PANEL_WIDTH];
            *(VECTOR *)sums = left[r];
            *(VECTOR *)(sums + VECTOR_WIDTH) = right[r];
#pragma GCC unroll 1
            for (int64_t i = 0; i < tile->n; i++) c[i] = tile->adds ? c[i] + sums[i] : sums[i];
        }
    }
}

/* b is at most one panel. */
static void OF_LANE(multiply_panel)(sg_product part) {
    _Alignas(VECTOR_BYTES) RING panel[PANEL_DEPTH * PANEL_WIDTH];
    if (part.m > TILE_ROWS || part.b.column != 1 || part.n < PANEL_WIDTH) {
        sg_block packed = {(char *)panel, PANEL_WIDTH, 1};
        if (part.n < PANEL_WIDTH) memset(panel, 0, (size_t)(part.k * PANEL_WIDTH) * sizeof(RING));
        if (part.n < PANEL_WIDTH || part.b.column != 1)
            move(sizeof(RING), &packed, &part.b, part.k, part.n);
        else
            for (int64_t k = 0; k < part.k; k++) {
                const VECTOR *from = (const VECTOR *)element(part.b, sizeof(RING), k, 0);
                ((VECTOR *)panel)[2 * k] = from[0];
                ((VECTOR *)panel)[2 * k + 1] = from[1];
            }
        part.b = packed;
    }
    while (part.m > 0) {
        int rows = part.m >= TILE_ROWS ? TILE_ROWS : part.m >= 4 ? 4 : part.m >= 2 ? 2 : 1;
        switch (rows) {
        case 1: OF_LANE(multiply_tile)(1, &part); break;
        case 2: OF_LANE(multiply_tile)(2, &part); break;
        case 4: OF_LANE(multiply_tile)(4, &part); break;
        default: OF_LANE(multiply_tile)(TILE_ROWS, &part); break;
        }
        part.m -= rows;
        part.a.data = element(part.a, sizeof(RING), rows, 0);
        part.c.data = element(part.c, sizeof(RING), rows, 0);
    }
}

/* A few results from one row of a. Both operands are adjacent along k. */
SG_INLINE void OF_LANE(dot_products)(int columns, const sg_product *p, int64_t row, int64_t column) {
    const RING *a = (const RING *)element(p->a, sizeof(RING), row, 0);
    const RING *b = (const RING *)element(p->b, sizeof(RING), 0, column);
    RING *c = (RING *)element(p->c, sizeof(RING), row, column);
    int64_t whole = p->k / VECTOR_WIDTH * VECTOR_WIDTH, b_column = p->b.column;
    VECTOR sums[DOT_COLUMNS] = {0};
    for (int64_t k = 0; k < whole; k += VECTOR_WIDTH) {
#pragma GCC unroll 4
        for (int j = 0; j < columns; j++)
            sums[j] += *(const VECTOR *)(a + k) * *(const VECTOR *)(b + j * b_column + k);
    }
#pragma GCC unroll 4
    for (int j = 0; j < columns; j++) {
        RING sum = p->adds ? c[j] : 0;
        for (int i = 0; i < VECTOR_WIDTH; i++) sum += sums[j][i];
        for (int64_t k = whole; k < p->k; k++) sum += a[k] * b[j * b_column + k];
        c[j] = sum;
    }
}

static void OF_LANE(multiply)(const sg_product *p) {
    bool packing_pays = p->m >= 4 && p->n >= DOT_COLUMNS;
    if (p->k == 0 || (p->a.column == 1 && p->b.row == 1 && !packing_pays)) {
        int64_t column = 0;
        for (; column + DOT_COLUMNS <= p->n; column += DOT_COLUMNS)
            for (int64_t row = 0; row < p->m; row++) OF_LANE(dot_products)(DOT_COLUMNS, p, row, column);
        for (; column < p->n; column++)
            for (int64_t row = 0; row < p->m; row++) OF_LANE(dot_products)(1, p, row, column);
        return;
    }
    for (int64_t k = 0; k < p->k; k += PANEL_DEPTH)
        for (int64_t row = 0; row < p->m; row += BAND_ROWS)
            for (int64_t column = 0; column < p->n; column += PANEL_WIDTH) {
                sg_product part = *p;
                part.m = sg_min(BAND_ROWS, p->m - row);
                part.n = sg_min(PANEL_WIDTH, p->n - column);
                part.k = sg_min(PANEL_DEPTH, p->k - k);
                part.a.data = element(p->a, sizeof(RING), row, k);
                part.b.data = element(p->b, sizeof(RING), k, column);
                part.c.data = element(p->c, sizeof(RING), row, column);
                part.adds = p->adds || k > 0;
                OF_LANE(multiply_panel)(part);
            }
}
