// Awkward's forms and buffers, in and out.
#pragma once

#include <serrate/array.hpp>

#include "layout/content.hpp"

namespace serrate {

Content read_form(const std::string& form, std::int64_t length, const BufferMap& buffers, Device& device);

/// A flat array that shares or uploads the memory.
Content read_host_buffer(const HostBuffer& items, Device& device);

/// Parameters from the text of a JSON object.
Parameters parse_parameters(const std::string& json);

/// The canonical form of host_content.hpp.
Buffers write_form(const Content& content);

}  // namespace serrate
