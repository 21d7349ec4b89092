// Stores a block's finished tile, each element once and already in its dtype.
#pragma once

#include "cuda_tile.h"

namespace bev {

BEV_FN void store_one(const Job& job, i64 index, u32 bits) {
  if (job.element_bytes == 4) __stcs(static_cast<u32*>(job.out) + index, bits);
  else if (job.element_bytes == 2) __stcs(static_cast<u16*>(job.out) + index, u16(bits));
  else __stcs(static_cast<u8*>(job.out) + index, u8(bits));
}

BEV_FN void store_four(const Job& job, i64 index, u32 a, u32 b, u32 c, u32 d) {
  if (job.element_bytes == 4)
    __stcs(static_cast<uint4*>(job.out) + (index >> 2), make_uint4(a, b, c, d));
  else if (job.element_bytes == 2)
    __stcs(static_cast<uint2*>(job.out) + (index >> 2), make_uint2(a | b << 16, c | d << 16));
  else __stcs(static_cast<u32*>(job.out) + (index >> 2), a | b << 8 | c << 16 | d << 24);
}

BEV_FN bool allows_four(const Job& job, int row_elements) {
  return row_elements % 4 == 0 && (u64(job.out) & (4 * job.element_bytes - 1)) == 0;
}

BEV_FN void write_planar(const Job& job, const Place& place, const Shared& shared) {
  if (place.x >= job.width || place.y >= job.height) return;
  const bool wide = allows_four(job, job.width);
  const i64 plane = i64(job.height) * job.width;
  i64 index = element_index(job, place.sample, place.first_channel, place.y, place.x);
  const u32* level = job.levels + place.first_channel * 256;
  for (int c = 0; c < place.channels; ++c, index += plane, level += 256) {
    const u32 word = shared.tile[c][threadIdx.x];
    if (wide)
      store_four(job, index, level[word & 255], level[word >> 8 & 255], level[word >> 16 & 255],
                 level[word >> 24]);
    else
      for (int i = 0; i < 4 && place.x + i < job.width; ++i)
        store_one(job, index + i, level[word >> 8 * i & 255]);
  }
}

BEV_FN u32 level_at(const Job& job, const Place& place, const Shared& shared, int pixel, int c) {
  const u32 value = shared.tile[c][pixel >> 2] >> 8 * (pixel & 3) & 255;
  return job.levels[(place.first_channel + c) * 256 + value];
}

// Each warp writes its strip row by row, with its lanes on neighbouring elements.
BEV_FN void write_channels_last(const Job& job, const Place& place, const Shared& shared) {
  const int lane = threadIdx.x % 32, first_row = threadIdx.x / 32 * STRIP_HEIGHT;
  const int elements = (place.area.right - place.area.left + 1) * place.channels;
  const int rows = lesser(place.area.bottom - place.area.top + 1, first_row + STRIP_HEIGHT);
  const bool wide = place.channels == job.channels && allows_four(job, job.width * job.channels);
  for (int e = wide ? 4 * lane : lane; e < elements; e += wide ? 128 : 32) {
    const int column = e / place.channels, channel = e % place.channels;
    for (int row = first_row; row < rows; ++row) {
      const i64 index = element_index(job, place.sample, place.first_channel + channel,
                                      place.area.top + row, place.area.left + column);
      int pixel = row * TILE_WIDTH + column, c = channel;
      if (!wide) {
        store_one(job, index, level_at(job, place, shared, pixel, c));
        continue;
      }
      u32 bits[4];
      for (int i = 0; i < 4; ++i) {
        bits[i] = level_at(job, place, shared, pixel, c);
        if (++c == place.channels) c = 0, ++pixel;
      }
      store_four(job, index, bits[0], bits[1], bits[2], bits[3]);
    }
  }
}

}  // namespace bev
