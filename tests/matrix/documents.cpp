#include "documents.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace serrate::matrix {
namespace {

// An unusable backend skips a thousand.
constexpr std::size_t kSkipsInView = 10;

constexpr const char* kPageStart = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Serrate conformance</title>
<style>
body { font: 15px/1.4 system-ui, sans-serif; margin: 2em; color: #1b1f23; background: white }
dt { font-weight: 600 }
table { border-collapse: collapse }
th, td { border: 1px solid #d0d7de; padding: 0.15em 0.8em; text-align: right }
thead th { position: sticky; top: 0; background: #f6f8fa }
tbody th { font-weight: normal; text-align: left }
.passed { background: #dafbe1 }
.failed { background: #ffd7d5; font-weight: 600 }
.skipped { background: #fff8c5 }
pre { background: #f6f8fa; padding: 0.8em; overflow-x: auto }
</style>
</head>
<body>
<h1>Serrate conformance</h1>
)";

// For text and for attributes, in XML and in HTML.
std::string escaped(const std::string& text) {
  std::string result;
  for (const char letter : printable_lines(text)) {
    if (std::string_view("&<>\"'").find(letter) == std::string_view::npos) {
      result += letter;
    } else {
      result += fmt::format("&#{};", static_cast<int>(letter));
    }
  }
  return result;
}

std::string counts(const Tally& tally) {
  return fmt::format(R"(tests="{}" failures="{}" skipped="{}" time="{:.3f}")", tally.count(), tally.failed,
                     tally.skipped, tally.seconds);
}

std::string test_case(const Result& result) {
  const std::string start = fmt::format(R"(    <testcase classname="{}" name="{}" time="{:.3f}")",
                                        escaped(result.backend), escaped(result.name), result.seconds);
  if (result.verdict == Verdict::passed) return start + "/>\n";
  return fmt::format("{0}><{1} message=\"{2}\">{3}</{1}></testcase>\n", start,
                     result.verdict == Verdict::failed ? "failure" : "skipped",
                     escaped(result.message.substr(0, result.message.find('\n'))), escaped(result.message));
}

std::string table_cell(const Report& report, const std::string& row, const std::string& backend) {
  const Tally tally = report.cell(row, backend);
  if (tally.count() == 0) return "<td>-</td>";
  if (tally.failed == 0) {
    return fmt::format(R"(<td class="{}">{}</td>)", tally.skipped != 0 ? "skipped" : "passed", tally.summary());
  }
  const auto first = std::ranges::find_if(report.results(), [&](const Result& result) {
    return result.verdict == Verdict::failed && result.row == row && result.backend == backend;
  });
  return fmt::format(R"(<td class="failed"><a href="#result-{}">{}</a></td>)", first - report.results().begin(),
                     tally.summary());
}

}  // namespace

std::string to_junit(const Report& report) {
  std::string text = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
  text += fmt::format("<testsuites name=\"serrate conformance\" {}>\n", counts(report.total()));
  for (const Report::Backend& backend : report.backends()) {
    text += fmt::format("  <testsuite name=\"{}\" {}>\n", escaped(backend.name), counts(backend.tally));
    for (const Result& result : report.results()) {
      if (result.backend == backend.name) text += test_case(result);
    }
    text += "  </testsuite>\n";
  }
  return text + "</testsuites>\n";
}

std::string to_html(const Report& report, const Circumstances& circumstances) {
  std::string page = fmt::format("{}<p>{}</p>\n<dl>\n", kPageStart, report.total().sentence());
  for (const auto& [name, text] : circumstances) page += fmt::format("<dt>{}</dt><dd>{}</dd>\n", name, escaped(text));
  page += "</dl>\n<h2>Backends</h2>\n<dl>\n";
  std::string heading;
  for (const Report::Backend& backend : report.backends()) {
    page += fmt::format("<dt>{}</dt><dd>{}<br>{}</dd>\n", escaped(backend.name), escaped(backend.detail),
                        backend.tally.sentence());
    heading += fmt::format(R"(<th scope="col">{}</th>)", escaped(backend.name));
  }
  page += fmt::format("</dl>\n<table>\n<thead><tr><th></th>{}</tr></thead>\n<tbody>\n", heading);
  for (const std::string& row : report.rows()) {
    page += fmt::format(R"(<tr><th scope="row">{}</th>)", escaped(row));
    for (const Report::Backend& backend : report.backends()) page += table_cell(report, row, backend.name);
    page += "</tr>\n";
  }
  page += "</tbody>\n</table>\n";
  if (report.total().failed != 0) page += "<h2>Failures</h2>\n";
  for (std::size_t k = 0; k < report.results().size(); ++k) {
    const Result& result = report.results()[k];
    if (result.verdict != Verdict::failed) continue;
    page += fmt::format("<h3 id=\"result-{}\">{} {}</h3>\n<pre>{}</pre>\n", k, escaped(result.backend),
                        escaped(result.name), escaped(result.message));
  }
  if (report.total().skipped != 0) page += "<h2>Skipped</h2>\n";
  for (const Report::Backend& backend : report.backends()) {
    for (const Report::Skip& skip : report.skips(backend.name)) {
      page += fmt::format("<details{}><summary>{}, {}: {}</summary><pre>{}</pre></details>\n",
                          skip.cases.size() <= kSkipsInView ? " open" : "", escaped(backend.name),
                          counted(std::ssize(skip.cases), "case"), escaped(skip.reason),
                          escaped(fmt::to_string(fmt::join(skip.cases, "\n"))));
    }
  }
  return page + "</body>\n</html>\n";
}

}  // namespace serrate::matrix
