// Finds the map features around a sample and emits their rows of `lines`.
#pragma once

#include <algorithm>

#include "projection.h"

namespace bev {

// style.py's STROKE.
enum Part { WHOLE, JOINED, HALVES, CENTRE };
enum Tint { BY_TYPE, BY_LIGHT_GROUPS, BY_DIRECTION };
constexpr int PALETTE = 64, TYPES = 16;
struct Stroke {
  int map, element, part, channel, style, closed, lights, tint, formats;
  int palette[PALETTE];  // by light and type, or by direction
};

class MapEmitter {
 public:
  explicit MapEmitter(Tables& tables) : tables_(tables) {}

  void emit(int sample, const Projector& projector, const std::vector<MapTables>& maps,
            Span<u64> signals, Span<Stroke> strokes) {
    sample_ = sample, projector_ = &projector, first_row_ = tables_.lines.size();
    hits_.resize(maps.size());
    for (size_t which = 0; which < maps.size(); ++which) {
      int wanted = 0;
      for (const Stroke& stroke : strokes)
        wanted |= size_t(stroke.map) == which && applies(stroke) ? stroke.element : 0;
      search(maps[which], wanted, signals, hits_[which]);
    }
    for (const Stroke& stroke : strokes)
      if (applies(stroke)) emit_stroke(stroke, maps.at(stroke.map), hits_[stroke.map]);
  }

 private:
  struct Hit {
    u32 order;
    const Feature* feature;
    int light;
    bool in_view;
    int first = -1;  // in the vertex table, once it is projected
  };

  bool applies(const Stroke& stroke) const {
    return stroke.formats >> (projector_->viewpoint.format & 31) & 1;
  }

  void search(const MapTables& map, int wanted, Span<u64> signals, std::vector<Hit>& hits) const {
    // l5kit's test, to the letter: what passes it decides the order of the lane colours.
    const auto is_near = [centre = projector_->viewpoint.centre,
                          radius = projector_->viewpoint.radius](const Extent& e) {
      return (centre.x > e.left - radius) & (centre.x < e.right + radius) &
             (centre.y > e.bottom - radius) & (centre.y < e.top + radius);
    };
    // That order is all that a feature out of view can change, and only the first of its kind can.
    const Feature* unseen[LIGHTS] = {};
    hits.clear();
    map.search(wanted, is_near, [&](const Feature& feature) {
      const Extent& e = feature.extent;
      const World centre = {(e.left + e.right) / 2, (e.bottom + e.top) / 2};
      const bool in_view = projector_->may_see(centre, e.right - centre.x, e.top - centre.y);
      const int light = map.light_of(feature, signals);
      if (!in_view) {
        const Feature*& other = unseen[light];
        if (other && other->elements == feature.elements && other->order < feature.order) return;
        other = &feature;
      }
      hits.push_back({feature.order, &feature, light, in_view});
    });
    std::sort(hits.begin(), hits.end(),
              [](const Hit& a, const Hit& b) { return a.order < b.order; });
  }

  void emit_stroke(const Stroke& stroke, const MapTables& map, std::vector<Hit>& hits) {
    const auto emit_lights = [&](int lights) {
      for (Hit& hit : hits)
        if (hit.in_view && (hit.feature->elements & stroke.element) && (lights >> hit.light & 1))
          emit_feature(stroke, map, hit);
    };
    if (stroke.tint != BY_LIGHT_GROUPS) return emit_lights(stroke.lights);
    int waiting = stroke.lights;  // each colour in turn, in order of first appearance
    for (const Hit& hit : hits)
      if ((hit.feature->elements & stroke.element) && (waiting >> hit.light & 1)) {
        waiting ^= 1 << hit.light;
        emit_lights(1 << hit.light);
      }
  }

  void emit_feature(const Stroke& stroke, const MapTables& map, Hit& hit) {
    const Feature& feature = *hit.feature;
    const int joins = (feature.elements & JOINS) != 0;
    const Span<World> points = map.points.part(feature.first, i64(feature.count) + joins);
    const int color = stroke.palette[hit.light * TYPES + feature.type % TYPES];
    const size_t half = feature.count / 2;
    if (stroke.part == CENTRE) {
      centre_.resize(half);
      for (size_t i = 0; i < half; ++i) {
        const World left = points[i], right = points[feature.count - 1 - i];
        centre_[i] = {(left.x + right.x) / 2, (left.y + right.y) / 2};
      }
      const Span<World> centre = {centre_.data(), half};
      return emit_line(stroke, color, false, centre, add_vertices(centre));
    }
    if (hit.first < 0) hit.first = add_vertices(points);
    if (stroke.part == HALVES && (feature.elements & LANE)) {
      emit_line(stroke, color, false, points.part(0, half), hit.first);
      emit_line(stroke, color, false, points.part(half, half), hit.first + int(half));
      return;
    }
    const bool closed = stroke.part == WHOLE && (stroke.closed || (feature.elements & CLOSED));
    emit_line(stroke, color, closed, stroke.part == JOINED ? points : points.part(0, feature.count),
              hit.first);
  }

  void emit_line(const Stroke& stroke, int color, bool closed, Span<World> points, int first) {
    if (stroke.tint != BY_DIRECTION) return emit_contour(stroke, color, closed, points, first);
    const auto color_after = [&](size_t i) {
      const World v =
          projector_->turn({points[i + 1].x - points[i].x, points[i + 1].y - points[i].y});
      const float turns = std::atan2(float(v.y), float(v.x)) / float(2 * M_PI);
      return stroke.palette[turns == turns ? int(turns * PALETTE + PALETTE + 0.5f) % PALETTE : 0];
    };
    for (size_t start = 0, end; start + 1 < points.size; start = end) {
      const int run_color = color_after(start);
      for (end = start + 1; end + 1 < points.size && color_after(end) == run_color;) ++end;
      emit_contour(stroke, run_color, false, points.part(start, end - start + 1),
                   first + int(start));
    }
  }

  void emit_contour(const Stroke& stroke, int color, bool closed, Span<World> points, int first) {
    if (!points.size) return;
    closed |= stroke.style == FILL;
    size_t count = points.size;
    Bounds b = bounds_of(&tables_.vertices[first], count);
    if (!fits(b)) {
      const std::vector<World> kept = projector_->before_horizon(points, closed);
      if (kept.empty()) return;
      count = kept.size(), first = add_vertices({kept.data(), count});
      b = bounds_of(&tables_.vertices[first], count);
    }
    if (!projector_->sees(b)) return;
    const int style = stroke.style == FILL ? FILL : stroke.style + closed;
    const int call = int((tables_.lines.size() - first_row_) / LINE_COLUMNS);
    tables_.lines.insert(tables_.lines.end(), {sample_, stroke.channel, style, color, call, first,
                                               int(count), b.left, b.top, b.right, b.bottom});
  }

  int add_vertices(Span<World> points) {
    const size_t first = tables_.vertices.size();
    if (first + points.size > FARTHEST) throw std::invalid_argument("too many vertices in a batch");
    tables_.vertices.resize(first + points.size);
    project(projector_->viewpoint.raster_from_world, points.data, points.size,
            tables_.vertices.data() + first);
    return int(first);
  }

  Tables& tables_;
  int sample_ = 0;
  size_t first_row_ = 0;
  const Projector* projector_ = nullptr;
  std::vector<std::vector<Hit>> hits_;
  std::vector<World> centre_;
};

}  // namespace bev
