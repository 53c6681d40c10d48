// NVIDIA's run-time compiler, which may be missing. Only serrate-cuda-compiler uses it.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace serrate::cuda::compiled {

struct Header {
  const char* name;
  const char* text;
};

/// The headers that a source may include. The build embeds them.
std::span<const Header> embedded_headers();

/// Names all that machine code depends on, apart from its source and architecture: NVRTC's version, its options and
/// those headers. Throws std::runtime_error if NVRTC is missing.
std::string identity();

/// Compiles an empty program, and gives NVRTC's version and file. Throws as compile() does.
std::string trial(int architecture);

/// Machine code for an architecture such as 90. Throws std::runtime_error, with the reason or the compiler's log.
std::vector<char> compile(const std::string& text, int architecture);

}  // namespace serrate::cuda::compiled
