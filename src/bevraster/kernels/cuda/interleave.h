// Stage 6, for channels-last: drawn channels wait in local memory until the last is done. Rows are
// then put together in shared memory, over the backgrounds, and stored as they lie.
#pragma once

#include "store.h"

namespace bev {

// This lane's column of each channel that was drawn, four rows to a word.
using Columns = u32[TILE_CHANNELS][TILE_SIDE / 4];

BEV_FN void keep_column(int byte, const Shared& shared, u32 (&column)[TILE_SIDE / 4]) {
  const u32 pair = byte * 0x11 + 0x40;
#pragma unroll
  for (int y = 0; y < TILE_SIDE; y += 4) {
    const u32* const from = shared.pixels + y * PITCH + lane();
    column[y / 4] = __byte_perm(__byte_perm(from[0], from[PITCH], pair),
                                __byte_perm(from[2 * PITCH], from[3 * PITCH], pair), 0x5410);
  }
}

// Copies one row of the tile.
template <class Element>
BEV_FN void store_row(const Job& job, const Tile& tile, const Element* from, Element* to) {
  constexpr int EACH = 16 / sizeof(Element);
  const int elements = tile.width() * tile.channels;
  if (tile.channels < job.channels) {
    for (int x = 0; x < tile.width() && lane() < tile.channels; ++x)
      store(to + x * job.channels + lane(), from[x * tile.channels + lane()]);
  } else if ((u64(job.out) | job.width * job.channels * sizeof(Element)) % 16) {
    for (int i = lane(); i < elements; i += LANES) store(to + i, from[i]);
  } else {
#pragma unroll
    for (int i = 0; i < TILE_SIDE * TILE_CHANNELS / EACH; i += LANES)
      if ((i + lane()) * EACH < elements)
        store(reinterpret_cast<uint4*>(to) + lane() + i,
              reinterpret_cast<const uint4*>(from)[lane() + i]);
  }
}

// `columns` are those of the channels whose bits are in `drawn`, in order. Lane c has channel c's
// `background`. This takes over all of the shared memory.
template <class Element>
BEV_FN void store_interleaved(const Job& job, const Tile tile, u32 drawn, const Columns& columns,
                              u32 background, Shared& shared) {
  constexpr int ROWS = sizeof(Element) == 4 ? 2 : 4, ROW = TILE_SIDE * TILE_CHANNELS;
  static_assert(ROWS * ROW * sizeof(Element) + TILE_CHANNELS <= sizeof shared);
  Element* const rows = reinterpret_cast<Element*>(&shared);
  u8* const channels = reinterpret_cast<u8*>(rows + ROWS * ROW);
  __syncwarp();
  if (drawn >> lane() & 1) channels[__popc(drawn & earlier_lanes())] = u8(lane());
  Element* const pixel = rows + lane() * tile.channels;
  for (int c = 0; c < tile.channels; ++c) {
    const Element bits = Element(of_lane(background, c));
#pragma unroll
    for (int y = 0; y < ROWS; ++y) pixel[y * ROW + c] = bits;
  }
  __syncwarp();

  Element* to = tile_start<Element>(job, tile, tile.first_channel);
  for (int top = 0; top < tile.height(); top += ROWS) {
#pragma unroll 4
    for (int i = 0; i < __popc(drawn); ++i) {
      const int c = channels[i];
      const u32* const levels = job.levels + (tile.first_channel + c) * 256;
      const u32 word = columns[i][top / 4] >> (ROWS == 4 ? 0 : top % 4 * 8);
#pragma unroll
      for (int y = 0; y < ROWS; ++y)
        pixel[y * ROW + c] = Element(level_of<Element>(levels, word, y));
    }
    __syncwarp();
#pragma unroll
    for (int y = 0; y < ROWS; ++y, to += job.width * job.channels)
      if (top + y < tile.height()) store_row(job, tile, rows + y * ROW, to);
    __syncwarp();
  }
}

}  // namespace bev
