// Folds segments, one at a time and in order, into a thread's four pixels.
#pragma once

#include "cuda_output.h"

namespace bev {

BEV_FN void clear_tile(const Job& job, const Place& place, Shared& shared) {
  u32 image[4] = {0, 0, 0, 0};
  for (int i = 0; i < 4 && job.image; ++i) {
    const double* matrix = job.image_from_raster + 9LL * place.sample;
    const Vertex position = image_position(matrix, place.x + i, place.y);
    u32 a, b, c, d;
    read_image(job, position, a, b, c, d);
    image[i] = bilinear(position, a, b, c, d);
  }
  for (int c = 0; c < place.channels; ++c) {
    const Channel channel = job.channel[place.first_channel + c];
    u32 word = channel.background * 0x01010101u;
    if (channel.imagery) {
      word = 0;
      for (int i = 0; i < 4; ++i) word |= (image[i] >> 8 * (channel.imagery - 1) & 255) << 8 * i;
    }
    shared.tile[c][threadIdx.x] = word;
  }
}

// Sets the pixels whose bits are in `pixels` to the brush's colour.
BEV_FN void paint(const Job& job, const Place& place, Shared& shared, const Brush& brush,
                  u32 pixels) {
  if (!pixels) return;
  if (job.overlay) {
    for (int i = 0; i < 4; ++i)
      if ((pixels >> i & 1) && place.x + i < job.width && place.y < job.height)
        store_one(job, element_index(job, place.sample, brush.channel, place.y, place.x + i),
                  brush.color);
    return;
  }
  const u32 mask = (pixels * 0x00204081u & 0x01010101u) * 255;  // a byte for each bit
  for (int d = 0; d < brush.depth; ++d) {
    const int c = brush.channel + d - place.first_channel;
    if (c < 0 || c >= place.channels) continue;
    u32& word = shared.tile[c][threadIdx.x];
    word = (word & ~mask) | ((brush.color >> 8 * d & 255) * 0x01010101u & mask);
  }
}

BEV_FN void fold_smooth(const Place& place, Shared& shared, const Brush& brush, const Smooth& s) {
  u32 alpha[4];
  for (int i = 0; i < 4; ++i) {
    const int cell = s.steep ? place.y : place.x + i;
    alpha[i] = 0;
    if (cell < s.first || cell > s.last) continue;
    const int position = across(s, cell);
    const int side = (s.steep ? place.x + i : place.y) - (position >> 16) + 1;
    if (u32(side) < 3) alpha[i] = opacity<u32>(strength(s, cell), WEIGHT[side][phase(position)]);
  }
  if (!(alpha[0] | alpha[1] | alpha[2] | alpha[3])) return;
  for (int d = 0; d < brush.depth; ++d) {
    const int c = brush.channel + d - place.first_channel;
    if (c < 0 || c >= place.channels) continue;
    const u32 before = shared.tile[c][threadIdx.x], color = brush.color >> 8 * d & 255;
    u32 after = 0;
    for (int i = 0; i < 4; ++i) after |= blend(before >> 8 * i & 255, color, alpha[i]) << 8 * i;
    shared.tile[c][threadIdx.x] = after;
  }
}

BEV_FN void fold_edge(const Place& place, const Edge& edge, Call& call) {
  if (place.y < edge.top || place.y >= edge.bottom) return;
  const i64 at = crossing(edge, place.y);
  const int column = int(clamp((at >> 16) - place.x, -1LL, 4LL));
  call.odd ^= 15u << (column + 1) & 15;
  if ((at & 0xFFFF) == 0 && column >= 0) call.on_edge |= 1u << column & 15;
}

BEV_FN u32 hard_pixels(const Place& place, const Hard& line) {
  u32 pixels = 0;
  for (int i = 0; i < 4; ++i) {
    const i64 steps = (line.steep ? place.y : place.x + i) - i64(line.u);
    const i64 offset = (line.steep ? place.x + i : place.y) - i64(line.v);
    const i64 moved = line.falling ? -offset : offset;
    if (steps < 0 || steps > line.run || moved < 0 || moved > line.rise) continue;
    const i64 remainder = hard_numerator(line, steps) - moved * hard_denominator(line);
    if (remainder >= 0 && remainder < hard_denominator(line)) pixels |= 1u << i;
  }
  return pixels;
}

BEV_FN void finish_call(const Job& job, const Place& place, Shared& shared, Call& call) {
  paint(job, place, shared, call.brush, call.odd | call.on_edge);
  call.odd = call.on_edge = 0;
}

BEV_FN void fold(const Job& job, const Place& place, Shared& shared, const Piece& piece,
                 Call& call) {
  const Brush brush = piece.brush;
  if (!same_call(brush, call.brush)) {
    finish_call(job, place, shared, call);
    call.brush = brush;
  }
  if (brush.style >= HARD_LINE) {
    paint(job, place, shared, brush, hard_pixels(place, piece.hard));
    return;
  }
  if (piece.smooth.first <= piece.smooth.last) fold_smooth(place, shared, brush, piece.smooth);
  if (brush.style == FILL) fold_edge(place, piece.edge, call);
}

}  // namespace bev
