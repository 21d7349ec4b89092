// Lets an extension tell Python how it lays out its records, and what its constants are. Both are
// written on both sides, and a test compares them.
#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>

// Each adds an entry to a dict named `layout`.
#define BEV_SIZE(Record) layout[#Record] = sizeof(Record)
#define BEV_FIELD(Record, field) \
  layout[#Record "." #field] = nanobind::make_tuple(offsetof(Record, field), sizeof(Record::field))
#define BEV_VALUE(name) layout[#name] = static_cast<long long>(name)
