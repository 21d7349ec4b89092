// Emits the rows of `agents` for the boxes of one frame.
#pragma once

#include "box_rules.h"
#include "projection.h"

namespace bev {

// `cosines` and `sines` are NumPy's float32 ones, as l5kit's are.
inline void emit_boxes(int sample, const Projector& projector, const BoxRule& rule,
                       Span<AgentBox> boxes, const float* cosines, const float* sines, int& call,
                       Tables& tables) {
  ++call;
  for (size_t i = 0; i < boxes.size; ++i) {
    const AgentBox& box = boxes[i];
    World corners[4];
    if (!is_drawn(rule, box, projector.viewpoint) ||
        !find_corners(projector, box.xy, size_of(rule, box), cosines[i], sines[i], corners))
      continue;
    Vertex v[4];
    project(projector.viewpoint.raster_from_world, corners, 4, v);
    if (!projector.sees(bounds_of(v, 4))) continue;
    call += !rule.holes;
    int row[AGENT_COLUMNS];
    write_box(row, sample, call, rule, color_of(rule, box, projector), v);
    tables.agents.insert(tables.agents.end(), row, row + AGENT_COLUMNS);
  }
}

}  // namespace bev
