#include "compiled/process.hpp"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <stdexcept>
#include <system_error>

namespace serrate::cuda::compiled {
namespace {

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  ~Descriptor() { close(number_); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int get() const { return number_; }

 private:
  int number_;
};

// The socket is all three of its standard streams, so that it holds none of ours open if it outlives us.
pid_t start(std::vector<std::string> command, const Descriptor& socket) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_adddup2(&actions, socket.get(), stream);
  }
  // In a group of its own, a terminal's Ctrl-C does not reach it.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  std::vector<char*> arguments(command.size() + 1);
  std::transform(command.begin(), command.end(), arguments.begin(), [](std::string& word) { return word.data(); });
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + command[0]);
  return child;
}

// Whatever the other side writes before it closes the socket, even if it did not read everything.
std::string exchange(const Descriptor& socket, std::string_view request) {
  while (!request.empty()) {
    const ssize_t sent = TEMP_FAILURE_RETRY(send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL));
    if (sent < 0) break;
    request.remove_prefix(sent);
  }
  shutdown(socket.get(), SHUT_WR);
  std::string reply;
  std::array<char, 16384> piece{};
  while (true) {
    const ssize_t received = TEMP_FAILURE_RETRY(read(socket.get(), piece.data(), piece.size()));
    if (received <= 0) return reply;
    reply.append(piece.data(), received);
  }
}

// From `lead` on. Anything before that is a warning from the loader or a library.
std::string answer_of(const std::vector<std::string>& command, const std::string& request, std::string_view lead) {
  const std::string& compiler = command[0];
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot reach " + compiler);
  }
  const Descriptor ours(ends[0]);
  const pid_t child = start(command, Descriptor(ends[1]));
  const std::string reply = exchange(ours, request);
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  const std::size_t first = reply.find(lead);
  if (!reply.ends_with(kSucceeded) || first == std::string::npos) {
    throw std::runtime_error(reply.empty() ? compiler + " gave no answer" : reply);
  }
  return reply.substr(first, reply.size() - kSucceeded.size() - first);
}

}  // namespace

std::vector<char> compile_in_child(const std::string& compiler, const std::string& text, int architecture,
                                   const std::string& cache_folder) {
  std::vector command{compiler, std::to_string(architecture)};
  if (!cache_folder.empty()) command.push_back(cache_folder);
  // A cubin is an ELF file.
  const std::string code = answer_of(command, text, "\177ELF");
  return {code.begin(), code.end()};
}

std::string compiler_identity(const std::string& compiler) {
  return answer_of({compiler, std::string(kAskIdentity)}, "", kIdentityLead).substr(kIdentityLead.size());
}

std::string try_in_child(const std::string& compiler, int architecture) {
  const std::vector command{compiler, std::string(kAskTrial), std::to_string(architecture)};
  return answer_of(command, "", kIdentityLead).substr(kIdentityLead.size());
}

}  // namespace serrate::cuda::compiled
