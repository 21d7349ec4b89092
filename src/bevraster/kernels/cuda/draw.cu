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

template <class Element, bool CHANNELS_LAST, bool IS_OVERLAY>
BEV_FN void draw_tile(Job job, Shared& shared) {
  job.overlay = IS_OVERLAY;  // as they were, but now the compiler knows them
  if (!IS_OVERLAY) job.channels_last = CHANNELS_LAST;
  Tile tile;
  Rows rows[2];
  if (!find_work(job, tile, rows)) return;
  if (lane() == 0) shared.tile = tile;
  shared.weights[lane()] = WEIGHT[0][lane()] | WEIGHT[1][lane()] << 8 | WEIGHT[2][lane()] << 16;

  // Lane c looks after the tile's channel c.
  const int my_channel = tile.first_channel + lesser(lane(), tile.channels - 1);
  int my_plane = my_channel;
  u32 background = 0;
  bool has_imagery = false;
  if (!IS_OVERLAY) {
    while (!job.channel[my_plane].depth) --my_plane;
    background = job.levels[my_channel * 256 + job.channel[my_channel].background];
    has_imagery = job.channel[my_plane].imagery;
  }
  find_planes(job, tile, rows, of_lane(my_plane, 0), shared);
  const int slot = greater(my_plane - tile.first_channel, 0);
  const bool has_rows = shared.found[LINES][slot].end | shared.found[AGENTS][slot].end;
  const u32 channels = bits_between(0, tile.channels - 1);
  const u32 drawn = ballot(has_rows | has_imagery) & channels;

  // Neighbouring tiles are still in step here, so these stores meet in the cache.
  if (!CHANNELS_LAST && !IS_OVERLAY) store_blank<Element>(job, tile, channels ^ drawn, background);

  // Read from shared memory from here on, the tile and what follows from it need no registers.
  Columns columns;
  for (u32 left = drawn; left;) {
    const int plane = of_lane(my_plane, lowest_bit(left));
    draw_plane(job, shared.tile, plane, shared);
#pragma unroll 1
    for (u32 its = ballot(my_plane == plane) & left; its; its &= its - 1, left &= left - 1) {
      const int channel = shared.tile.first_channel + lowest_bit(its), byte = channel - plane;
      if (IS_OVERLAY) store_marked<Element>(job, shared.tile, channel, shared);
      else if (CHANNELS_LAST) keep_column(byte, shared, columns[__popc(drawn ^ left)]);
      else store_drawn<Element>(job, shared.tile, channel, byte, shared);
    }
    __syncwarp();  // the plane may be replaced
  }
  if (CHANNELS_LAST) store_interleaved<Element>(job, shared.tile, drawn, columns, background, shared);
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
