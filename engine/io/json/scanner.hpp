// The first pass over a JSON value, which checks its encoding and finds its tokens.
#pragma once

#include <simdjson.h>

#include <memory>
#include <serrate/error.hpp>
#include <string>

#include "allocation/failed_allocation.hpp"
#include "allocation/reserve.hpp"
#include "base/abandonable.hpp"
#include "base/long_text.hpp"
#include "runtime/device/running.hpp"

namespace serrate {

class JsonScanner {
 public:
  /// Puts the part in brackets, so that a lone number or word is read like any other. Throws if it is cancelled.
  simdjson::error_code scan(std::string_view part) {
    std::string& text = state_->text;
    text.assign("[");
    append_in_pieces(text, part);
    text.append("]").append(simdjson::SIMDJSON_PADDING, ' ');
    if (part.size() <= kTextPieceBytes) return state_->index();
    return interruptibly([state = state_] { return state->index(); });
  }

  /// The text of a string of this document, which takes that many bytes in it. It lasts until the next scan.
  std::string_view unescape(simdjson::ondemand::value& string, std::size_t bytes) {
    if (bytes <= kTextPieceBytes) return string.get_string();
    return interruptibly([string, state = state_]() mutable { return string.get_string().value(); });
  }

  simdjson::ondemand::document& document() const { return state_->document; }

  /// How far the document has been read, within the part.
  std::size_t offset() const {
    const char* location = nullptr;
    // There is no document after an interruption.
    if (state_->text.empty() || document().current_location().get(location) != simdjson::SUCCESS)
      return std::string_view::npos;
    return std::max<std::ptrdiff_t>(location - state_->text.data() - 1, 0);
  }

 private:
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

  // simdjson cannot be interrupted, so it may be left with the state.
  template <class Work>
  std::invoke_result_t<Work> interruptibly(Work work) {
    try {
      return run_abandonably(std::move(work), check_cancelled);
    } catch (const Error&) {
      state_ = std::make_shared<State>();
      throw;
    }
  }

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace serrate
