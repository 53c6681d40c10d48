#include "worker.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstring>
#include <system_error>
#include <thread>

namespace serrate::matrix {
namespace {

// On the pipe, a message is its number of fields and then the fields, each ended by a zero byte. One without fields
// says that the body returned.
void write_message(int pipe, const Message& message) {
  std::string bytes = std::to_string(message.size()) + '\0';
  for (std::string field : message) {
    std::replace(field.begin(), field.end(), '\0', ' ');
    bytes += field + '\0';
  }
  for (std::size_t sent = 0; sent < bytes.size();) {
    const ssize_t count = write(pipe, bytes.data() + sent, bytes.size() - sent);
    if (count < 0 && errno != EINTR) _exit(1);
    sent += std::max<ssize_t>(count, 0);
  }
}

[[noreturn]] void run_child(const std::function<void(const Send&)>& body, int pipe, pid_t parent) {
  // A hung child must not outlive a parent that was killed.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  try {
    body([pipe](const Message& message) { write_message(pipe, message); });
  } catch (const std::exception& error) {
    fmt::print(stderr, "serrate conformance: {}\n", error.what());
    _exit(1);
  }
  write_message(pipe, {});
  // Not _exit: the plugin's destructors and a sanitizer's leak check are part of the test.
  std::exit(0);
}

}  // namespace

Worker::Worker(const std::function<void(const Send&)>& body, int timeout_seconds) : timeout_seconds_(timeout_seconds) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
  // Where this signal is ignored, as it can be by inheritance, a child's status is lost.
  std::signal(SIGCHLD, SIG_DFL);
  std::fflush(nullptr);
  const pid_t parent = getpid();
  child_ = fork();
  if (child_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start a worker");
  close(ends[child_ == 0 ? 0 : 1]);
  if (child_ == 0) run_child(body, ends[1], parent);
  pipe_ = ends[0];
}

Worker::~Worker() {
  kill_child();
  close(pipe_);
}

void Worker::kill_child() {
  if (child_ == 0) return;
  kill(child_, SIGKILL);
  waitpid(child_, nullptr, 0);
  child_ = 0;
}

std::optional<Message> Worker::take_message() {
  Message fields;
  for (std::size_t start = 0, stop = 0; (stop = received_.find('\0', start)) != std::string::npos; start = stop + 1) {
    fields.push_back(received_.substr(start, stop - start));
    if (fields.size() > std::stoul(fields.front())) {
      received_.erase(0, stop + 1);
      return Message(fields.begin() + 1, fields.end());
    }
  }
  return std::nullopt;
}

bool Worker::has_ended() {
  int status = 0;
  if (waitpid(child_, &status, WNOHANG) != child_) return false;
  child_ = 0;
  if (WIFSIGNALED(status)) {
    problem_ = fmt::format("crashed with signal {} ({}); SERRATE_TRACE=1 shows in which call", WTERMSIG(status),
                           strsignal(WTERMSIG(status)));
  } else if (WEXITSTATUS(status) != 0 || !returned_) {
    problem_ = fmt::format("ended the process with status {}", WEXITSTATUS(status));
  }
  return true;
}

std::optional<Message> Worker::receive() {
  constexpr int kPollMilliseconds = 200;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(timeout_seconds_);
  while (child_ != 0) {
    if (std::optional<Message> message = take_message()) {
      if (!message->empty()) return message;
      returned_ = true;
    }
    pollfd waiting{pipe_, POLLIN, 0};
    if (poll(&waiting, 1, kPollMilliseconds) > 0) {
      char bytes[4096];
      if (const ssize_t count = read(pipe_, bytes, sizeof bytes); count > 0) {
        received_.append(bytes, count);
      } else if (has_ended()) {
        break;
      } else {
        // The pipe closes a moment before the process ends.
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
    }
    if (std::chrono::steady_clock::now() > deadline) {
      kill_child();
      hung_ = true;
      problem_ = fmt::format("hung: no result after {} s; --timeout allows more", timeout_seconds_);
    }
  }
  return std::nullopt;
}

}  // namespace serrate::matrix
