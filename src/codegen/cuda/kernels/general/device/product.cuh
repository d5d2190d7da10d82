/* Batches of matrix products without tensor cores. The operands come through readers of (depth, line, batch),
 * so that convolutions are products too. The result's coordinates are (column, row, batch). */
#ifndef SG_PRODUCT_CUH
#define SG_PRODUCT_CUH

#include "narrow.cuh"
#include "team.cuh"
#include "tile.cuh"

/* Stands in for the result while the depth is split among blocks. */
template <class P, class T> struct sg_partial_products {
    typedef typename P::index I;
    T *data;

    SG_DEVICE T *address(I column, I row, I batch) const {
        return data + (batch * P::rows() + row) * P::columns() + column;
    }

    SG_DEVICE sg_partial_products of_split(I split) const {
        return {address(0, 0, split * P::batches())};
    }

    template <class Values> SG_DEVICE Values finish(const Values &values, I, I, I) const {
        return values;
    }

    template <int N> SG_DEVICE void store(const sg_values<T, N> &values, I column, I row, I batch) const {
        sg_store_vector<N>(address(column, row, batch), values.at);
    }
};

template <class P, class T, class I, class ReadLeft, class ReadRight, class Result>
SG_DEVICE void sg_tiled_product(ReadLeft read_left, ReadRight read_right, const Result &result, I block,
                                I begin, I end) {
    typedef sg_tile_operand<T, P::thread_rows, P::left_along_depth, P::left_vector> Left;
    typedef sg_tile_operand<T, P::thread_columns, P::right_along_depth, P::right_vector> Right;
    __shared__ __align__(32) T stages[sg_tile_stages_size<Left, Right>];
    I first_column = sg_take(block, (P::columns() + Right::lines - 1) / Right::lines) * Right::lines;
    I first_row = sg_take(block, (P::rows() + Left::lines - 1) / Left::lines) * Left::lines, batch = block;
    T sums[P::thread_rows][P::thread_columns] = {};
    sg_tile_product<Left, Right>(
        sums, stages, begin, end,
        [&](I depth, int line) { return read_left(depth, first_row + line, batch); },
        [&](I depth, int line) { return read_right(depth, first_column + line, batch); });

    constexpr int vector = P::result_vector, vectors = P::thread_columns / vector;
    auto column = [&](int j) {
        return first_column + Right::line_of(threadIdx.x % sg_tile_side, j * vector);
    };
    auto row = [&](int i) { return first_row + Left::line_of(threadIdx.x / sg_tile_side, i); };
#pragma unroll
    for (int first = 0; first < P::thread_rows; first += Left::chunk) {
        /* An integer product's epilogue may change the type. */
        sg_values<T, vector> own;
        decltype(result.finish(own, batch, batch, batch)) values[Left::chunk][vectors];
#pragma unroll
        for (int i = 0; i < Left::chunk; i++)
#pragma unroll
            for (int j = 0; j < vectors; j++) {
#pragma unroll
                for (int v = 0; v < vector; v++) own.at[v] = sums[first + i][j * vector + v];
                values[i][j] = result.finish(own, sg_at_most(column(j), P::columns() - vector),
                                             sg_at_most(row(first + i), P::rows() - 1), batch);
            }
#pragma unroll
        for (int i = 0; i < Left::chunk; i++)
#pragma unroll
            for (int j = 0; j < vectors; j++)
                if (column(j) < P::columns() && row(first + i) < P::rows())
                    result.store(values[i][j], column(j), row(first + i), batch);
    }
}

/* For few rows or few columns, where a tile would reuse nothing: a team sums along the depth for some rows of
 * one vector of columns. Vectors run along the depth in both operands, or along the right one's columns. */
template <class P, class T, class I, class ReadLeft, class ReadRight, class Result>
SG_DEVICE void sg_narrow_product(ReadLeft read_left, ReadRight read_right, const Result &result, I block,
                                 I begin) {
    typedef sg_team_of<P> team;
    constexpr int rows = P::thread_rows, columns = P::result_vector, depths = P::left_vector;
    I rest = block * team::per_block + team::number();
    bool exists = rest < P::columns() / columns * (P::rows() / rows) * P::batches();
    if (!exists) rest = 0;
    I column = sg_take(rest, P::columns() / columns) * columns;
    I batch = P::batches_adjoin ? sg_take(rest, P::batches()) : 0;
    I row = sg_take(rest, P::rows() / rows) * rows;
    batch += rest;

    constexpr int unroll = P::unroll;
    sg_values<T, rows *columns> sums = {};
#pragma unroll unroll
    for (I step = 0; step < P::span(); step += P::lanes * depths) {
        I depth = begin + step + team::lane() * depths;
        auto right = read_right(depth, column, batch);
#pragma unroll
        for (int r = 0; r < rows; r++) {
            auto left = read_left(depth, row + r, batch);
#pragma unroll
            for (int v = 0; v < P::right_vector; v++) {
                T &sum = sums.at[r * columns + v % columns];
                sum = sg_multiply_add(left.at[v % depths], right.at[v], sum);
            }
        }
    }
    team::combine(sums, sg_sum());
#pragma unroll
    for (int r = 0; r < rows; r++) {
        if (!exists || team::lane() != r % P::lanes) continue;
        sg_values<T, columns> values;
#pragma unroll
        for (int c = 0; c < columns; c++) values.at[c] = sums.at[r * columns + c];
        result.store(result.finish(values, column, row + r, batch), column, row + r, batch);
    }
}

template <class P, class T, class Result>
SG_DEVICE void sg_merge_products(sg_partial_products<P, T> partials, const Result &result) {
    typedef typename P::index I;
    constexpr int vector = P::result_vector;
    I batch = sg_thread_number<P>();
    I column = sg_take(batch, P::columns() / vector) * vector, row = sg_take(batch, P::rows());
    if (batch >= P::batches()) return;
    sg_values<T, vector> sums = {}, part;
#pragma unroll 8
    for (I split = 0; split < P::splits(); split++) {
        sg_load_vector<vector>(partials.of_split(split).address(column, row, batch), part.at);
#pragma unroll
        for (int v = 0; v < vector; v++) sums.at[v] = sg_sum()(sums.at[v], part.at[v]);
    }
    result.store(result.finish(sums, column, row, batch), column, row, batch);
}

template <class P, class T, class ReadLeft, class ReadRight, class Result>
SG_DEVICE void sg_multiply(ReadLeft read_left, ReadRight read_right, const Result &result, void *scratch) {
    typedef typename P::index I;
    sg_partial_products<P, T> partials = {(T *)scratch};
    I block = blockIdx.x, split = sg_take(block, P::splits());
    I begin = split * P::span(), end = sg_at_most(begin + P::span(), P::depth());
    auto target = [&] {
        if constexpr (P::stage == SG_PARTIAL)
            return partials.of_split(split);
        else
            return result;
    };
    if constexpr (P::stage == SG_MERGE)
        sg_merge_products<P>(partials, result);
    else if constexpr (P::tiled)
        sg_tiled_product<P, T>(read_left, read_right, target(), block, begin, end);
    else
        sg_narrow_product<P, T>(read_left, read_right, target(), block, begin);
}

template <class P, class Right> SG_DEVICE auto sg_right_reader(Right right) {
    typedef typename P::index I;
    return [=](I depth, I column, I batch) {
        return sg_read_matrix<P::right_along_depth, P::right_vector>(right, depth, P::depth(), column,
                                                                     P::columns(), batch);
    };
}

template <class P, class Left, class Right, class Result>
SG_DEVICE void sg_matmul(Left left, Right right, Result result, void *scratch) {
    typedef typename P::index I;
    auto read_left = [=](I depth, I row, I batch) {
        return sg_read_matrix<P::left_along_depth, P::left_vector>(left, depth, P::depth(), row, P::rows(),
                                                                   batch);
    };
    sg_multiply<P, typename Left::value>(read_left, sg_right_reader<P>(right), result, scratch);
}

#endif
