// What one launch draws, and the guarded reads of it that both back ends make.
//
// The host may never see the tables, so no value in them is trusted.
#pragma once

#include "rules.h"

namespace bev {

// tables.py names the same columns and styles.
enum Column { SAMPLE, CHANNEL, STYLE, COLOR, CALL, FIRST, COUNT, BOUNDS, CORNERS = FIRST };
enum Style { LINE, LOOP, FILL, HARD_LINE, HARD_LOOP, STYLE_COUNT };
enum Table { LINES, AGENTS };
constexpr int LINE_COLUMNS = 11, AGENT_COLUMNS = 13;
constexpr int MAX_CONTOUR = 1 << 23;  // vertices; a block's worth of counts then sums in 32 bits

struct Channel {
  u8 background;
  u8 depth;    // 1 or 3 in the first channel of a plane, 0 in the others
  u8 imagery;  // 1, 2 or 3: starts as that colour of the image, not as `background`
  u8 unused;
};

// job.py mirrors this layout.
struct Job {
  void* out;
  const int* lines;
  const int* agents;
  const int* vertices;
  const int* starts;       // 2 x (batch + 1): each sample's first row in lines, then in agents
  const Channel* channel;  // one for each output channel
  const u32* levels;       // channels x 256: the output element's bits for each byte value
  const u32* image;        // RGBX pixels, or null
  const double* image_from_raster;  // batch x 3 x 3
  double scale_x, scale_y;          // vertices are scaled, then moved by (-left, -top) pixels
  int left, top;
  int line_count, agent_count, vertex_count;
  int batch, channels, height, width;
  int image_height, image_width;
  int element_bytes;
  int channels_last;
  int overlay;  // hard lines only, in whole pixels, each colour stored straight into `out`
};

// What a contour is drawn with. Neighbours with equal brushes are one call: filled together.
struct Brush {
  u32 color;
  int call, channel;
  u8 style, depth;
};

BEV_FN bool same_call(const Brush& a, const Brush& b) {
  return a.color == b.color && a.call == b.call && a.channel == b.channel && a.style == b.style;
}

struct Contour {
  Brush brush;
  const int* vertices;
  int count;
};

struct Rows {
  int begin, end;
};

BEV_FN Rows rows_of(const Job& job, int table, int sample) {
  const int count = table == LINES ? job.line_count : job.agent_count;
  const int* start = job.starts + i64(table) * (job.batch + 1) + sample;
  return {clamp(start[0], 0, count), clamp(start[1], 0, count)};
}

BEV_FN int rescale(int value, double scale, int origin) {
  const i64 moved = i64(value * scale) - i64(origin) * (1 << SUBPIXEL_BITS);
  return int(clamp(moved, -2147483647LL, 2147483647LL));
}

BEV_FN Vertex read_vertex(const Job& job, const int* at) {
  if (job.scale_x == 1 && job.scale_y == 1 && (job.left | job.top) == 0) return {at[0], at[1]};
  return {rescale(at[0], job.scale_x, job.left), rescale(at[1], job.scale_y, job.top)};
}

// Pixels, both ends included.
struct Box {
  int left, top, right, bottom;
};

BEV_FN bool overlaps(const Box& a, const Box& b) {
  return a.left <= b.right && b.left <= a.right && a.top <= b.bottom && b.top <= a.bottom;
}

// Every pixel that geometry between these two vertices can change.
BEV_FN Box reach(const Job& job, Vertex a, Vertex b) {
  if (job.overlay)
    return {lesser(a.x, b.x), lesser(a.y, b.y), greater(a.x, b.x), greater(a.y, b.y)};
  return {(lesser(a.x, b.x) >> SUBPIXEL_BITS) - 2, (lesser(a.y, b.y) >> SUBPIXEL_BITS) - 2,
          (greater(a.x, b.x) >> SUBPIXEL_BITS) + 3, (greater(a.y, b.y) >> SUBPIXEL_BITS) + 4};
}

// Reads one row. False if it is malformed, is another sample's, or cannot touch `area`.
BEV_FN bool read_contour(const Job& job, int table, int index, int sample, const Box& area,
                         Contour& contour) {
  const int* row = table == LINES ? job.lines + i64(index) * LINE_COLUMNS
                                  : job.agents + i64(index) * AGENT_COLUMNS;
  int bounds[4];
  if (table == LINES) {
    const int first = row[FIRST], count = row[COUNT];
    if (first < 0 || count < 1 || count > MAX_CONTOUR || first > job.vertex_count - count)
      return false;
    contour.vertices = job.vertices + 2 * i64(first);
    contour.count = count;
    for (int i = 0; i < 4; ++i) bounds[i] = row[BOUNDS + i];
  } else {
    const int* corner = contour.vertices = row + CORNERS;
    contour.count = 4;
    for (int i = 0; i < 2; ++i) {
      bounds[i] = lesser(lesser(corner[i], corner[2 + i]), lesser(corner[4 + i], corner[6 + i]));
      bounds[2 + i] =
          greater(greater(corner[i], corner[2 + i]), greater(corner[4 + i], corner[6 + i]));
    }
  }
  if (!overlaps(reach(job, read_vertex(job, bounds), read_vertex(job, bounds + 2)), area))
    return false;
  const int channel = row[CHANNEL], style = row[STYLE];
  if (row[SAMPLE] != sample || channel < 0 || channel >= job.channels) return false;
  if (style < (job.overlay ? HARD_LINE : LINE) || style >= STYLE_COUNT) return false;
  const u8 depth = job.overlay ? 1 : job.channel[channel].depth;
  contour.brush = {u32(row[COLOR]), row[CALL], channel, u8(style), depth};
  return depth > 0;
}

BEV_FN bool is_closed(const Brush& brush) {
  return brush.style != LINE && brush.style != HARD_LINE;
}

BEV_FN int segment_count(const Contour& c) { return is_closed(c.brush) ? c.count : c.count - 1; }

// A closed contour's closing segment comes first. The order matters: blends do not commute.
BEV_FN void read_segment(const Job& job, const Contour& c, int segment, Vertex& a, Vertex& b) {
  const int end = is_closed(c.brush) ? segment : segment + 1;
  a = read_vertex(job, c.vertices + 2 * (end > 0 ? end - 1 : c.count - 1));
  b = read_vertex(job, c.vertices + 2 * end);
}

BEV_FN Vertex whole_pixel(const Job& job, Vertex v) {
  constexpr int one = 1 << SUBPIXEL_BITS;
  return job.overlay ? v : Vertex{v.x / one, v.y / one};
}

BEV_FN i64 element_index(const Job& job, int sample, int channel, int y, int x) {
  return job.channels_last
             ? ((i64(sample) * job.height + y) * job.width + x) * job.channels + channel
             : ((i64(sample) * job.channels + channel) * job.height + y) * job.width + x;
}

// Where a pixel lies on the image, in 1/256 pixel, with one pixel added so that it is not negative.
// It is (0, 0), which is black, if that is nowhere near. `affine` says that the last row is
// (0, 0, 1), which saves a division and changes no bit.
BEV_FN Vertex image_position(const double* m, int x, int y, bool affine = false) {
  const double w = affine ? 1 : m[6] * x + (m[7] * y + m[8]), scale = 256 / w;
  const double u = (m[0] * x + (m[1] * y + m[2])) * scale + 256.5;
  const double v = (m[3] * x + (m[4] * y + m[5])) * scale + 256.5;
  const bool near = (w > 0) & (u > 0) & (u < 2147483647.0) & (v > 0) & (v < 2147483647.0);
  return {int(near ? u : 0), int(near ? v : 0)};
}

BEV_FN bool is_well_inside(const Job& job, Vertex position) {
  const int right = position.x >> 8, bottom = position.y >> 8;
  return (right > 0) & (right < job.image_width) & (bottom > 0) & (bottom < job.image_height);
}

// The pixel below and to the right of a position.
BEV_FN i64 image_index(const Job& job, Vertex position) {
  return i64(position.y >> 8) * job.image_width + (position.x >> 8);
}

// The four pixels around a position that is well inside the image, in reading order.
BEV_FN void read_inside(const Job& job, Vertex position, u32& a, u32& b, u32& c, u32& d) {
  const u32* below = job.image + image_index(job, position);
  const u32* above = below - job.image_width;
  a = above[-1], b = above[0], c = below[-1], d = below[0];
}

// The same for any position. Beyond its edge the image is black.
BEV_FN void read_image(const Job& job, Vertex position, u32& a, u32& b, u32& c, u32& d) {
  const u32 x = (position.x >> 8) - 1, y = (position.y >> 8) - 1;
  const u32 width = job.image_width, height = job.image_height;
  const i64 at = i64(int(y)) * width + int(x);
  a = x < width && y < height ? job.image[at] : 0;
  b = x + 1 < width && y < height ? job.image[at + 1] : 0;
  c = x < width && y + 1 < height ? job.image[at + width] : 0;
  d = x + 1 < width && y + 1 < height ? job.image[at + width + 1] : 0;
}

// Goes `part` / 256 of the way from one RGBX pixel to another, two channels at a time. A
// negative difference borrows from its neighbour, and the sum pays that back.
BEV_FN u32 mix(u32 a, u32 b, u32 part) {
  constexpr u32 mask = 0x00FF00FF, half = 0x00800080;
  const u32 even = ((a & mask) << 8) + ((b & mask) - (a & mask)) * part + half;
  const u32 odd = (a & ~mask) + ((b >> 8 & mask) - (a >> 8 & mask)) * part + half;
  return (even >> 8 & mask) | (odd & ~mask);
}

BEV_FN u32 bilinear(Vertex position, u32 a, u32 b, u32 c, u32 d) {
  return mix(mix(a, b, position.x & 255), mix(c, d, position.x & 255), position.y & 255);
}

}  // namespace bev
