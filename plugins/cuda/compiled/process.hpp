// Compiling in a child process. In ours, NVRTC would take over Ctrl-C while it runs, and crash if exit came meanwhile.
//
// The child reads a source, and writes either machine code and then kSucceeded, or why it failed.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace serrate::cuda::compiled {

/// An exit status would not do, since the host program may reap or ignore its children.
inline constexpr std::string_view kSucceeded = "\ncompiled for serrate\n";

/// Machine code for an architecture such as 90, from serrate-cuda-compiler at that path. Throws std::runtime_error.
std::vector<char> compile_in_child(const std::string& compiler, const std::string& text, int architecture);

}  // namespace serrate::cuda::compiled
