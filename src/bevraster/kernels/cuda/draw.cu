// The CUDA back end. A block is one warp, and owns one tile of one sample. It finds the planes that
// the tile's shapes touch, draws them one at a time in shared memory, and stores the other planes
// as constants. docs/kernels.md describes the stages.
//
// It is compiled for one kind of output: BYTES is the size of an element, LAST is 1 for
// channels-last, and OVERLAY is 1 for `kernels.rasterize`, in either layout.
#include "interleave.h"
#include "plane.h"
#include "schedule.h"

namespace bev {

// The channel that a lane looks after. Spare lanes have the tile's last again.
BEV_FN int own_channel(const Tile& tile) {
  return tile.first_channel + lesser(lane(), tile.channels - 1);
}

BEV_FN u32 own_background(const Job& job, const Tile& tile) {
  const int channel = own_channel(tile);
  return job.levels[channel * 256 + job.channel[channel].background];
}

// The first channel of the plane that has this one.
BEV_FN int plane_of(const Job& job, int channel) {
  if (job.overlay || job.channel[channel].depth) return channel;
  return channel - (job.channel[channel - 1].depth ? 1 : 2);
}

// A bit for each of the tile's channels that is not all background.
BEV_FN u32 find_drawn(const Job& job, const Tile& tile, const Rows (&rows)[2], Shared& shared) {
  const int plane = plane_of(job, own_channel(tile));
  const bool has_imagery = !job.overlay && job.channel[plane].imagery;
  find_planes(job, tile, rows, of_lane(plane, 0), shared);
  const int slot = slot_of(tile, plane);
  const bool has_rows = shared.found[LINES][slot].end | shared.found[AGENTS][slot].end;
  return ballot((has_rows | has_imagery) & (lane() < tile.channels));
}

template <class Element, bool CHANNELS_LAST, bool IS_OVERLAY>
BEV_FN void draw_tile(Job job, Shared& shared) {
  job.overlay = IS_OVERLAY;  // as they were, but now the compiler knows them
  if (!IS_OVERLAY) job.channels_last = CHANNELS_LAST;
  Tile tile;
  Rows rows[2];
  if (!find_work(job, tile, rows)) return;
  if (lane() == 0) shared.tile = tile, shared.size = {job.width, job.height};
  shared.weights[lane()] = WEIGHT[0][lane()] | WEIGHT[1][lane()] << 8 | WEIGHT[2][lane()] << 16;
  const u32 drawn = find_drawn(job, tile, rows, shared);

  // Neighbouring tiles are still in step here, so these stores meet in the cache.
  if (!CHANNELS_LAST && !IS_OVERLAY) {
    const u32 blank = bits_between(0, tile.channels - 1) ^ drawn;
    store_blank<Element>(job, tile, blank, own_background(job, tile));
  }

  // Read from shared memory from here on, the tile and what follows from it need no registers.
  Columns columns;
  for (u32 left = drawn; left; left &= left - 1) {
    const int channel = shared.tile.first_channel + lowest_bit(left),
              plane = plane_of(job, channel);
    if (channel == plane || left == drawn) {
      __syncwarp();  // the last plane may be replaced
      draw_plane(job, plane, shared);
    }
    if (IS_OVERLAY) store_marked<Element>(job, shared.tile, channel, shared);
    else if (CHANNELS_LAST) keep_column(channel - plane, shared, columns[__popc(drawn ^ left)]);
    else store_drawn<Element>(job, shared.tile, channel, channel - plane, shared);
  }
  if (CHANNELS_LAST)
    store_interleaved<Element>(job, shared.tile, drawn, columns, own_background(job, shared.tile),
                               shared);
}

template <int SIZE> struct Unsigned;
template <> struct Unsigned<1> {
  using Type = u8;
};
template <> struct Unsigned<2> {
  using Type = u16;
};
template <> struct Unsigned<4> {
  using Type = u32;
};

}  // namespace bev

#ifndef OVERLAY
#define OVERLAY 0
#endif
// Twenty warps fill a multiprocessor's shared memory, and leave each thread 96 registers. Some GPUs
// hold only 16 blocks and would ignore a bound of 20, so theirs is given in pairs of warps.
#if __CUDA_ARCH__ == 750 || __CUDA_ARCH__ == 860 || __CUDA_ARCH__ == 870
#define TWENTY_WARPS __launch_bounds__(2 * bev::LANES, 10)
#else
#define TWENTY_WARPS __launch_bounds__(bev::LANES, 20)
#endif

extern "C" __global__ void TWENTY_WARPS draw(const bev::Job job) {
  __shared__ bev::Shared shared;
  bev::draw_tile<bev::Unsigned<BYTES>::Type, LAST, OVERLAY>(job, shared);
}
