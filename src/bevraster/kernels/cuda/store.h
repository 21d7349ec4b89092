// Stage 6: stores planes of a contiguous output, or of an overlay, each element once.
#pragma once

#include "hard.h"

namespace bev {

// Nothing here reads the output again, so it should not push the tables out of the cache.
template <class T> BEV_FN void store(T* to, T value) { __stcs(to, value); }

template <class Element> BEV_FN Element* tile_start(const Job& job, const Tile& tile, int channel) {
  return static_cast<Element*>(job.out) +
         element_index(job, tile.sample, channel, tile.area.top, tile.area.left);
}

// The output's bits for one byte of a word. A uint8 output has no mean or std, and needs no table.
template <class Element> BEV_FN u32 level_of(const u32* levels, u32 word, int byte) {
  const u32 value = __byte_perm(word, 0, 0x4440 + byte);
  return sizeof(Element) == 1 ? value : levels[value];
}

// How lanes share a tile whose rows can be stored in pieces of 16 bytes.
template <class Element> struct Pieces {
  static constexpr int PIXELS = 16 / sizeof(Element), ACROSS = TILE_SIDE / PIXELS;
  static constexpr int DOWN = LANES / ACROSS;

  static BEV_FN bool fit(const Job& job) {
    return (u64(job.out) | job.width * sizeof(Element)) % 16 == 0;
  }
  static BEV_FN int x() { return threadIdx.x % ACROSS * PIXELS; }
  static BEV_FN int y() { return threadIdx.x / ACROSS; }
  // The rows that are left below this lane's first piece.
  static BEV_FN int rows(const Tile& tile) { return x() < tile.width() ? tile.height() - y() : 0; }
};

// Stores a channel of the tile from `to` on: as `piece(y)` gives this lane's pieces, y rows below
// its first, or else as `element(y)` gives its column.
template <class Element, class Piece, class One>
BEV_FN void store_channel(const Job& job, const Tile& tile, Element* to, Piece piece, One element) {
  using P = Pieces<Element>;
  if (P::fit(job)) {
    to += P::y() * job.width + P::x();
#pragma unroll
    for (int y = 0; y < TILE_SIDE; y += P::DOWN, to += P::DOWN * job.width) {
      const uint4 bits = piece(y);
      if (y < P::rows(tile)) store(reinterpret_cast<uint4*>(to), bits);
    }
  } else if (lane() < tile.width()) {
    to += lane();
#pragma unroll 4
    for (int y = 0; y < tile.height(); ++y, to += job.width) store(to, Element(element(y)));
  }
}

// Fills the tile's channels whose bits are in `blank`. Lane c has channel c's `background`.
template <class Element>
BEV_FN void store_blank(const Job& job, const Tile& tile, u32 blank, u32 background) {
  Element* const start = tile_start<Element>(job, tile, tile.first_channel);
  const u32 plane = job.height * job.width;
  for (; blank; blank &= blank - 1) {
    const u32 bits = of_lane(background, lowest_bit(blank)), word = bits * (ALL / Element(ALL));
    store_channel(
        job, tile, start + lowest_bit(blank) * plane,
        [&](int) { return make_uint4(word, word, word, word); }, [&](int) { return bits; });
  }
}

// Stores one byte of each pixel in shared memory as a channel.
template <class Element>
BEV_FN void store_drawn(const Job& job, const Tile tile, int channel, int byte, Shared& shared) {
  using P = Pieces<Element>;
  if (sizeof(Element) > 1) {
    __syncwarp();
#pragma unroll
    for (int i = 0; i < 256; i += LANES)
      shared.levels[i + lane()] = (job.levels + channel * 256 + lane())[i];
    __syncwarp();
  }
  const auto piece = [&](int y) {
    const u32* const from = shared.pixels + (y + P::y()) * PITCH + P::x();
    u32 words[4] = {};
#pragma unroll
    for (int x = 0; x < P::PIXELS; x += 4) {
      const uint4 four = *reinterpret_cast<const uint4*>(from + x);
      const u32 pixels[4] = {four.x, four.y, four.z, four.w};
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int place = (x + i) * sizeof(Element);
        words[place / 4] += level_of<Element>(shared.levels, pixels[i], byte) << place % 4 * 8;
      }
    }
    return make_uint4(words[0], words[1], words[2], words[3]);
  };
  store_channel(job, tile, tile_start<Element>(job, tile, channel), piece, [&](int y) {
    return level_of<Element>(shared.levels, shared.pixels[y * PITCH + lane()], byte);
  });
}

// Stores only the pixels that a line has marked, in either layout.
template <class Element>
BEV_FN void store_marked(const Job& job, const Tile tile, int channel, const Shared& shared) {
  for (int y = 0; y < tile.height() && lane() < tile.width(); ++y) {
    const u32 mark = shared.pixels[y * PITCH + lane()];
    if (!mark) continue;
    const int row = tile.area.top + y, column = tile.area.left + lane();
    store(static_cast<Element*>(job.out) + element_index(job, tile.sample, channel, row, column),
          Element(overlay_value(job, mark)));
  }
}

}  // namespace bev
