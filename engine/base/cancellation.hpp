#pragma once

namespace serrate {

/// Throws if this thread's work has been cancelled. For long loops on the host.
void check_cancelled();

}  // namespace serrate
