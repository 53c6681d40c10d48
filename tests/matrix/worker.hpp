// A child process that reports to this one, so that a plugin's crash or hang ends only the child.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace serrate::matrix {

using Message = std::vector<std::string>;
using Send = std::function<void(const Message&)>;

class Worker {
 public:
  /// Forks and runs `body` in the child. This process must have one thread and must never have loaded a plugin.
  Worker(const std::function<void(const Send&)>& body, int timeout_seconds);
  ~Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  /// The next message, or nothing once the child has ended. A child that is silent for the timeout is killed.
  std::optional<Message> receive();

  /// How the child ended, such as "crashed with signal 11 (Segmentation fault)". Empty if its body returned.
  const std::string& problem() const { return problem_; }
  bool hung() const { return hung_; }

 private:
  std::optional<Message> take_message();
  bool has_ended();
  void kill_child();

  pid_t child_ = 0;
  int pipe_ = -1;
  int timeout_seconds_;
  std::string received_;
  std::string problem_;
  bool returned_ = false;
  bool hung_ = false;
};

}  // namespace serrate::matrix
