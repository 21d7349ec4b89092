// Emits the rows of `agents` for the boxes of one frame.
#pragma once

#include "projection.h"

namespace bev {

// style.py's BOX_RULE.
enum Value { CONSTANT, VELOCITY_X, VELOCITY_Y, SPEED };
struct BoxRule {
  int frame, roles, classes, channel, style, holes, value, color;
  float max_speed, grow[CLASSES], min_length[CLASSES], min_width[CLASSES];
};

inline int box_color(const Projector& projector, const BoxRule& rule, const AgentBox& box) {
  if (rule.value == CONSTANT) return rule.color;
  const double unit = 0.01 / rule.max_speed;
  const World v = projector.turn({box.velocity[0] * unit, box.velocity[1] * unit});
  const auto within_one = [](double value) { return value > -1 ? lesser(value, 1.0) : -1; };
  if (rule.value == SPEED) return int(255 * within_one(std::sqrt(v.x * v.x + v.y * v.y)) + 0.5);
  return int(128.5 + 127 * within_one(rule.value == VELOCITY_X ? v.x : v.y));
}

// A negative size only mirrors a box, as in l5kit.
inline float at_least(float size, float least) {
  return size < 0 ? lesser(size, -least) : greater(size, least);
}

// `cosines` and `sines` are NumPy's float32 ones, which is what l5kit's corners are made of.
inline void emit_boxes(int sample, const Projector& projector, const BoxRule& rule,
                       Span<AgentBox> boxes, const float* cosines, const float* sines, int& call,
                       Tables& tables) {
  const Viewpoint& viewpoint = projector.viewpoint;
  ++call;
  for (size_t i = 0; i < boxes.size; ++i) {
    const AgentBox& box = boxes[i];
    const int role = box.track == viewpoint.target ? AS_TARGET : AS_OTHER;
    const int label = box.label % CLASSES;
    if (!(role & rule.roles) || !(box.flags & rule.roles & (role | UNKNOWN))) continue;
    if (!(rule.classes >> label & 1)) continue;
    if (role == AS_OTHER && viewpoint.dropout > 0 &&
        is_dropped(viewpoint.dropout, viewpoint.seed, box.track))
      continue;
    float length = box.extent[0], width = box.extent[1];
    if (box.flags & CLASS_KNOWN) {
      length = at_least(length * rule.grow[label], rule.min_length[label]);
      width = at_least(width * rule.grow[label], rule.min_width[label]);
    }
    const double ahead_x = 0.5 * length * cosines[i], ahead_y = 0.5 * length * sines[i];
    const double left_x = -0.5 * width * sines[i], left_y = 0.5 * width * cosines[i];
    if (!projector.may_see(box.xy, std::abs(ahead_x) + std::abs(left_x),
                           std::abs(ahead_y) + std::abs(left_y)))
      continue;
    const auto corner = [&](int ahead, int left) {
      return World{ahead * ahead_x + left * left_x + box.xy.x,
                   ahead * ahead_y + left * left_y + box.xy.y};
    };
    const World corners[4] = {corner(-1, -1), corner(-1, 1), corner(1, 1), corner(1, -1)};
    Vertex v[4];
    project(viewpoint.raster_from_world, corners, 4, v);
    if (!projector.sees(bounds_of(v, 4))) continue;
    call += !rule.holes;
    tables.agents.insert(tables.agents.end(),
                         {sample, rule.channel, rule.style, box_color(projector, rule, box), call,
                          v[0].x, v[0].y, v[1].x, v[1].y, v[2].x, v[2].y, v[3].x, v[3].y});
  }
}

}  // namespace bev
