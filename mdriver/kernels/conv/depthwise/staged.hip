// For NCHW. A block copies a tile to shared memory, and its threads walk their strips there. A tile is several whole
// planes or some rows of one, so it is one run in memory, and moves in 16-byte pieces whatever the width.
// A block keeps its channels, and fetches its next tile while it works on the last.
#include "team.h"

struct Tiling {
    u32 bands;          // of strips, in a tile
    Divisor per_plane;  // tiles
    u32 per_block;
    u32 out_start;      // in shared memory, where `in` comes first
};

// What a tile has of one tensor.
struct Slab {
    Run run;
    int origin;  // where in shared memory this thread's plane would begin

    DEVICE Slab(const Team& team, u64 first_plane, Plane plane, RowRange rows)
        : run(first_plane * plane.area() + rows.begin * plane.width,
              (team.channels - 1) * plane.area() + (rows.end - rows.begin) * plane.width),
          origin(run.begin + team.number * plane.area() - rows.begin * plane.width) {}
};

class Tiles {
public:
    u32 first, end;  // the block's

    DEVICE Tiles(const Team& team, const Shape& shape, Tiling tiling) : team(team), shape(shape), tiling(tiling) {
        first = team.split * tiling.per_block;
        end = least(first + tiling.per_block, shape.images * tiling.per_plane.value);
    }

    DEVICE Slab in(u32 tile) const { return {team, plane(tile), shape.in, in_rows(shape, step(tile), steps())}; }
    DEVICE Slab out(u32 tile) const { return {team, plane(tile), shape.out, out_rows(shape, step(tile), steps())}; }
    DEVICE Strip strip(u32 tile) const {
        u32 band_in_tile = team.member;
        const u32 column = shape.strips.take_from(band_in_tile);
        return {band(tile) + band_in_tile, column, team.exists};
    }

private:
    const Team& team;
    const Shape& shape;
    const Tiling tiling;

    DEVICE u64 image(u32 tile) const { return tiling.per_plane.quotient(tile); }
    DEVICE u64 plane(u32 tile) const { return image(tile) * shape.channels + team.first_channel; }
    DEVICE u32 band(u32 tile) const { return tiling.per_plane.take_from(tile) * tiling.bands; }
    DEVICE u32 step(u32 tile) const { return band(tile) * shape.steps; }
    DEVICE u32 steps() const { return tiling.bands * shape.steps; }
};

#if DIRECTION != WEIGHT_GRADIENT
KERNEL(THREADS) conv_depthwise_staged(
    const TYPE* in, const TYPE* w, Result out, Shape shape, Teams teams, Tiling tiling) {
    TYPE *const shared_in = static_cast<TYPE*>(dynamic_shared()), *const shared_out = shared_in + tiling.out_start;
    const Team team(teams, shape);
    const Tiles tiles(team, shape, tiling);
    RunLoader<IN_PIECES> next;
    next.fetch(in, tiles.in(tiles.first).run);
    const StripEpilogue epilogue(out.epilogue, shape, team.channel());
    const Filter filter = epilogue.scaled(team.read_filter(w, shared_out));
    NO_UNROLL for (u32 tile = tiles.first; tile < tiles.end; ++tile) {
        const Slab result = tiles.out(tile);
        next.put(shared_in);
        if constexpr (BETA) {
            barrier();  // the filter or the last result has left
            result.run.read(out.tensor, shared_out);
        }
        barrier();
        if (tile + 1 < tiles.end) next.fetch(in, tiles.in(tile + 1).run);
        const Strip strip = tiles.strip(tile);
        Reader<InCursor> rows(strip.in(shared_in + tiles.in(tile).origin, shape));
        convolve<false>(rows, filter, strip.out(shared_out + result.origin, shape), shape.steps, out,
                        [&](auto& sums, u32 step) { epilogue.finish(sums, strip, step); });
        barrier();
        result.run.write(out.tensor, shared_out);
    }
}
#else
KERNEL(THREADS) conv_depthwise_staged(
    const TYPE* x, const TYPE* dy, Result dw, Shape shape, Teams teams, Tiling tiling, GRID_CONSTANT Mender mender) {
    allow_next_launch();
    TYPE *const shared_x = static_cast<TYPE*>(dynamic_shared()), *const shared_dy = shared_x + tiling.out_start;
    const Team team(teams, shape);
    const Tiles tiles(team, shape, tiling);
    RunLoader<IN_PIECES> next_x;
    RunLoader<OUT_PIECES> next_dy;
    const auto fetch = [&](u32 tile) { next_x.fetch(x, tiles.in(tile).run), next_dy.fetch(dy, tiles.out(tile).run); };
    Filter sums = {};
    fetch(tiles.first);
    NO_UNROLL for (u32 tile = tiles.first; tile < tiles.end; ++tile) {
        barrier();
        next_x.put(shared_x), next_dy.put(shared_dy);
        barrier();
        if (tile + 1 < tiles.end) fetch(tile + 1);
        const Strip strip = tiles.strip(tile);
        const InCursor rows = strip.in(shared_x + tiles.in(tile).origin, shape);
        correlate(rows, strip.out(shared_dy + tiles.out(tile).origin, shape), shape.steps, sums);
    }
    barrier();
    team.write_sums(dw, mender, sums, static_cast<fp32*>(dynamic_shared()));
}
#endif
