// The first pass over a JSON value, which checks its encoding and finds its tokens.
#pragma once

#include <simdjson.h>

#include <future>
#include <memory>
#include <serrate/error.hpp>
#include <string>
#include <thread>

#include "failed_allocation.hpp"
#include "reserve.hpp"
#include "running.hpp"

namespace serrate {

class JsonScanner {
 public:
  /// Puts the part in brackets, so that a lone number or word is read like any other. Throws if it is cancelled.
  simdjson::error_code scan(std::string_view part) {
    std::string& text = state_->text;
    text.assign("[");
    text.reserve(part.size() + 2 + simdjson::SIMDJSON_PADDING);
    for (std::size_t done = 0; done < part.size(); done += kQuickBytes) {
      check_cancelled();
      text.append(part.substr(done, kQuickBytes));
    }
    text.append("]").append(simdjson::SIMDJSON_PADDING, ' ');
    if (part.size() <= kQuickBytes) return state_->index();
    // simdjson cannot be interrupted, so it runs on a thread that can be left to finish alone.
    std::packaged_task task([state = state_] {
      prepare_thread();
      return state->index();
    });
    std::future<simdjson::error_code> outcome = task.get_future();
    try {
      std::thread(std::move(task)).detach();
    } catch (const std::system_error&) {
      return state_->index();
    }
    try {
      while (outcome.wait_for(kPollPeriod) != std::future_status::ready) check_cancelled();
    } catch (const Error&) {
      state_ = std::make_shared<State>();
      throw;
    }
    return outcome.get();
  }

  simdjson::ondemand::document& document() const { return state_->document; }

  /// How far the document has been read, within the part.
  std::size_t offset() const {
    const char* location = nullptr;
    if (document().current_location().get(location) != simdjson::SUCCESS) return std::string_view::npos;
    return std::max<std::ptrdiff_t>(location - state_->text.data() - 1, 0);
  }

 private:
  // Scanning this much takes a small part of a second.
  static constexpr std::size_t kQuickBytes = 8 << 20;
  static constexpr std::chrono::milliseconds kPollPeriod{10};

  struct State {
    simdjson::error_code index() {
      const std::int64_t nulls = null_array_count();
      const auto code =
          parser.iterate(text.data(), text.size() - simdjson::SIMDJSON_PADDING, text.size()).get(document);
      // simdjson takes four bytes of index for each of the text's, and five thirds for strings, which it does not
      // check that it got.
      if (code == simdjson::MEMALLOC || null_array_count() != nulls) throw FailedAllocation(text.size() * 17 / 3);
      return code;
    }

    std::string text;
    simdjson::ondemand::parser parser;
    simdjson::ondemand::document document;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace serrate
