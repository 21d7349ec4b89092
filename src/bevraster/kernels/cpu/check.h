// Tells whether every row of a table can be drawn, in one pass with no branch on any value.
// checks.py finds the row to blame if not.
#pragma once

#include <cstring>

#include "../job.h"

namespace bev {

constexpr int MAX_CHANNELS = 1024;  // as in output.py

// A value is from 0 to some limit if neither it nor the limit less it has the top bit set. So the
// pass only gathers bits, of the first four columns at once.
template <int TABLE>
bool rows_are_sound(const int* rows, i64 count, int batch, int vertex_count, const Channel* channel,
                    int channels) {
  using Head = u32 __attribute__((vector_size(16)));
  constexpr int columns = TABLE == LINES ? LINE_COLUMNS : AGENT_COLUMNS;
  static_assert(SAMPLE == 0 && CHANNEL == 1 && STYLE == 2 && !(MAX_CONTOUR & (MAX_CONTOUR - 1)));
  const Head limits = {u32(batch) - 1, u32(channels) - 1, STYLE_COUNT - 1};
  Head outside = {}, steps = {}, previous = {};
  i64 vertex_bits = 0, last_vertex = vertex_count - 1LL;
  u32 count_bits = 0;
  bool used[MAX_CHANNELS] = {};
#pragma GCC unroll 4
  for (const int* row = rows; row != rows + count * columns; row += columns) {
    __builtin_prefetch(reinterpret_cast<const void*>(size_t(row) + 1024));
    Head head;
    std::memcpy(&head, row, sizeof head);
    outside |= head | (limits - head), steps |= head - previous, previous = head;
    used[row[CHANNEL] & (MAX_CHANNELS - 1)] = true;
    if (TABLE == LINES) {
      const i64 first = row[FIRST], more = row[COUNT] - 1LL;
      vertex_bits |= first | (last_vertex - first - more), count_bits |= u32(more);
    }
  }
  for (int c = 0; c < lesser(channels, +MAX_CHANNELS); ++c)
    if (used[c] && !channel[c].depth) return false;
  return int(outside[0] | outside[1] | outside[2] | steps[0]) >= 0 && vertex_bits >= 0 &&
         count_bits < MAX_CONTOUR;
}

}  // namespace bev
